//! JUnit XML reports, from the usual folders or wherever the output says they were written.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use roxmltree::{Document, Node};

use super::environment::FOLLOWED;
use super::{Outcome, Reading, Sink, TestResult, tap};

const TOOL: &str = "junit";
const FILES: &[&str] = &[
    "junit.xml",
    "junit-report.xml",
    "report.xml",
    "results.xml",
    "test-report.xml",
    "test-results.xml",
];
const FOLDERS: &[&str] = &[
    "build/test-results",
    "junit",
    "reports",
    "target/failsafe-reports",
    "target/nextest",
    "target/surefire-reports",
    "target/test-reports",
    "test-reports",
    "test-results",
    "TestResults",
];
/// Builds whose modules each have report folders of their own.
const MODULE_LISTS: &[&str] = &["pom.xml", "settings.gradle", "settings.gradle.kts"];
const FOLDER_DEPTH: usize = 2;
/// A printed name of more words than this is recognised only as a whole.
const WORD_LIMIT: usize = 50;
const NAMED_LIMIT: usize = 200;
const SIZE_LIMIT: u64 = 32 << 20;
/// File times come from a coarser clock than the time at which a check started.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// The moment before a check starts, and the reports that lie about by then.
#[derive(Debug)]
pub struct Before {
    time: SystemTime,
    /// Time alone cannot tell these from new ones, if they were written within the same tick.
    reports: HashMap<PathBuf, SystemTime>,
}

impl Before {
    /// For a check that is about to run in `dir`.
    pub fn now(dir: &Path, scratch: &Path) -> Before {
        let followed = FOLLOWED.iter().flat_map(|it| entries(&scratch.join(it)));
        let dated = |file: PathBuf| modified(&file).map(|time| (file, time));
        let reports: HashMap<_, _> = followed.chain(usual(dir)).filter_map(dated).collect();
        // One that the check wrote again within the same tick would keep its time.
        if let Some(age) = reports.values().filter_map(|it| it.elapsed().ok()).min() {
            std::thread::sleep((2 * CLOCK_TICK).saturating_sub(age));
        }
        Before {
            time: SystemTime::now(),
            reports,
        }
    }

    fn lacks(&self, file: &Path, written: SystemTime) -> bool {
        written + CLOCK_TICK >= self.time && self.reports.get(file) != Some(&written)
    }
}

#[derive(Default)]
pub struct Reports {
    named: BTreeSet<String>,
    /// Gradle found its reports still valid, and did not write them again.
    are_up_to_date: bool,
}

impl Reports {
    pub fn notice(&mut self, line: &str) {
        self.are_up_to_date |= line.starts_with("> Task ") && line.ends_with(":test UP-TO-DATE");
        if line.contains(".xml") {
            let words = line.split([' ', '\t', '\'', '"', '=', '(', ')', ',']);
            let paths = words.map(|word| word.trim_end_matches('.').trim_start_matches("file://"));
            let room = NAMED_LIMIT.saturating_sub(self.named.len());
            self.named.extend(
                paths
                    .filter(|path| path.ends_with(".xml"))
                    .take(room)
                    .map(str::to_owned),
            );
        }
    }

    pub fn finish(&self, sink: &mut Sink) {
        for tool in FOLLOWED {
            let files = entries(&sink.output.scratch.join(tool)).collect();
            for file in self.fresh(files, sink) {
                Self::record(tool, [file].into(), sink);
            }
        }
        Self::record(TOOL, self.fresh(self.candidates(sink), sink), sink);
    }

    fn record(tool: &str, files: BTreeSet<PathBuf>, sink: &mut Sink) {
        if files.is_empty() {
            return;
        }
        let printed = Printed::of(&sink.reading, tool);
        let reports = files.iter().map(|file| read_report(file, sink));
        let reports = reports.filter(|report| !printed.covers(report));
        let tests: Vec<_> = reports.flatten().collect();
        if !tests.is_empty() {
            sink.run(tool, tests, None);
        }
    }

    fn candidates(&self, sink: &Sink) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.named.iter().map(|path| sink.locate(path)).collect();
        // Another check may be running beside this one, and the reports may be that check's.
        if sink.output.is_test {
            files.extend(usual(&sink.locate("")));
        }
        files
    }

    fn fresh(&self, files: Vec<PathBuf>, sink: &Sink) -> BTreeSet<PathBuf> {
        let is_fresh = |file: &PathBuf| {
            modified(file)
                .is_some_and(|time| self.are_up_to_date || sink.output.before.lacks(file, time))
        };
        files
            .into_iter()
            .filter(is_fresh)
            .filter_map(|file| sink.own_file(&file))
            .collect()
    }
}

/// The results that have been read already, which a report may repeat.
struct Printed {
    names: HashSet<String>,
    total: usize,
    has_unnamed: bool,
    /// TAP joins a test's name to those of its groups.
    has_tap: bool,
}

impl Printed {
    fn of(reading: &Reading, tool: &str) -> Printed {
        // TAP is the only output of a followed runner that a reader takes.
        let may_repeat = |other: &str| tool == TOOL || other == tap::TOOL;
        let tests = reading.tests.iter().filter(|test| may_repeat(&test.tool));
        let runners = reading.runners.iter().filter(|(it, _)| may_repeat(it));
        let unnamed = runners.map(|(_, runner)| runner.unnamed);
        Printed {
            names: tests.clone().map(|test| test.name.clone()).collect(),
            total: tests.count() + unnamed.clone().map(|it| it.total()).sum::<usize>(),
            has_unnamed: unnamed.clone().any(|it| it.passed > 0),
            has_tap: reading.runners.contains_key(tap::TOOL),
        }
    }

    /// Another runner's report may share a name or its size by chance, so where the names can
    /// tell, most must match.
    fn covers(&self, report: &[TestResult]) -> bool {
        let known = report.iter().filter(|test| self.names(&test.name)).count();
        2 * known > report.len()
            || (self.has_unnamed && known > 0)
            || ((self.has_unnamed || self.has_tap) && report.len() == self.total)
    }

    /// Reports put a test's groups or modules before its name.
    fn names(&self, name: &str) -> bool {
        let gaps = name.rmatch_indices([' ', ':', '.']).take(WORD_LIMIT);
        let mut ends = gaps.map(|(gap, _)| &name[gap + 1..]).chain([name]);
        ends.any(|end| self.names.contains(end))
    }
}

/// Where runners that start in `dir` leave their reports.
fn usual(dir: &Path) -> Vec<PathBuf> {
    let mut modules = vec![dir.to_owned()];
    if MODULE_LISTS.iter().any(|file| dir.join(file).exists()) {
        modules.extend(entries(dir).filter(|path| path.is_dir()));
    }
    let mut files: Vec<_> = FILES.iter().map(|file| dir.join(file)).collect();
    for module in modules {
        for folder in FOLDERS {
            collect(&module.join(folder), FOLDER_DEPTH, &mut files);
        }
    }
    files
}

fn modified(file: &Path) -> Option<SystemTime> {
    let found = fs::metadata(file).ok().filter(fs::Metadata::is_file);
    found?.modified().ok()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn collect(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    for path in entries(folder) {
        match path.extension() {
            Some(extension) if extension == "xml" => files.push(path),
            None if depth > 1 => collect(&path, depth - 1, files),
            _ => {}
        }
    }
}

fn read_report(file: &Path, sink: &mut Sink) -> Vec<TestResult> {
    let is_small = fs::metadata(file).is_ok_and(|data| data.len() <= SIZE_LIMIT);
    let Some(Ok(bytes)) = is_small.then(|| fs::read(file)) else {
        sink.problem(
            TOOL,
            &format!(
                "the report {} is too large or cannot be opened",
                file.display()
            ),
        );
        return Vec::new();
    };
    let text = String::from_utf8_lossy(&bytes);
    if !text.contains("<testsuite") {
        return Vec::new();
    }
    match Document::parse(&text) {
        Ok(document) => {
            let cases = document
                .descendants()
                .filter(|node| node.has_tag_name("testcase"));
            cases.filter_map(|case| test(case, sink)).collect()
        }
        Err(error) => {
            sink.problem(
                TOOL,
                &format!("the report {} is not valid XML: {error}", file.display()),
            );
            Vec::new()
        }
    }
}

fn test(case: Node, sink: &mut Sink) -> Option<TestResult> {
    let name = case.attribute("name").filter(|name| sink.has_room(name))?;
    let inherited = |key: &str| {
        case.ancestors()
            .skip(1)
            .find_map(|suite| suite.attribute(key))
    };
    let class = case
        .attribute("classname")
        .or_else(|| inherited("name"))
        .unwrap_or_default();
    let child = |tag: &str| case.children().find(|node| node.has_tag_name(tag));
    let failure = child("failure").or_else(|| child("error"));
    let outcome = match (failure, child("skipped")) {
        (_, Some(skip)) if matches!(skip.attribute("type"), Some("pytest.xfail" | "todo")) => {
            Outcome::ExpectedFailure
        }
        (Some(_), _) => Outcome::Failed,
        (None, Some(_)) => Outcome::Skipped,
        (None, None) => Outcome::Passed,
    };
    let message = failure
        .and_then(|node| node.attribute("message").or(node.text()))
        .unwrap_or_default();
    if message == "collection failure" {
        sink.broken_file(TOOL, &format!("{}.py", name.replace('.', "/")));
        return None;
    }
    let mut test = sink.test(&sink.message(class), &[name], "::", outcome);
    test.file = case
        .attribute("file")
        .or_else(|| inherited("file"))
        .map(|file| sink.path(file));
    test.message = sink.message(message.trim_start().lines().next().unwrap_or_default());
    Some(test)
}
