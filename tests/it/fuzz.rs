//! A seeded mutation fuzzer for all that reads a user's or a tool's text.
//!
//! `FUZZ_ROUNDS=50` runs fifty times as long, `FUZZ_SEED=7` tries other inputs, and `FUZZ_CORPUS`
//! names a folder with more samples, laid out like `fuzz/seeds`.

mod config;
mod mutation;
mod output;
mod streams;
mod tasks;

use std::collections::BTreeMap;
use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fastrand::Rng;

#[derive(Clone)]
struct Sample {
    name: String,
    bytes: Vec<u8>,
}

impl Sample {
    fn new(name: &str, text: &str) -> Sample {
        Sample {
            name: name.into(),
            bytes: text.into(),
        }
    }
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is no number")),
    )
}

fn stored_samples(target: &str) -> Vec<Sample> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/fuzz/seeds");
    let folders = [
        Some(own),
        std::env::var_os("FUZZ_CORPUS").map(PathBuf::from),
    ];
    let folders = folders.into_iter().flatten().map(|it| it.join(target));
    let entries = folders.flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |path: &PathBuf| Sample {
        name: path.file_name().unwrap().to_string_lossy().into(),
        bytes: fs::read(path).unwrap(),
    };
    paths.iter().map(read).collect()
}

/// Gives `check` damaged samples, and fails with the smallest input for each place that panicked.
fn fuzz(target: &str, rounds: u64, more: Vec<Sample>, check: impl Fn(&Sample, &mut Rng)) {
    static PANICS: Mutex<Vec<(std::thread::ThreadId, String, String)>> = Mutex::new(Vec::new());
    let samples = [stored_samples(target), more].concat();
    let (usual, thread) = (panic::take_hook(), std::thread::current().id());
    // Tests that share this process keep their messages.
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location().unwrap().to_string();
        match std::thread::current().id() == thread && !panic.to_string().contains("\ninput: ") {
            true => PANICS
                .lock()
                .unwrap()
                .push((thread, place, panic.to_string())),
            false => usual(panic),
        }
    }));

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("fuzz")
        .join(target);
    fs::create_dir_all(&folder).unwrap();
    let mut rng = Rng::with_seed(setting("FUZZ_SEED").unwrap_or(1));
    let mut found: BTreeMap<String, (Sample, String)> = BTreeMap::new();
    for _ in 0..rounds * setting("FUZZ_ROUNDS").unwrap_or(1) {
        let input = mutation::damaged(&samples, &mut rng);
        // After a hang or an overflow of the stack, this is the input that caused it.
        fs::write(folder.join("latest"), &input.bytes).unwrap();
        let mut own = rng.fork();
        if panic::catch_unwind(AssertUnwindSafe(|| check(&input, &mut own))).is_err() {
            let mut panics = PANICS.lock().unwrap();
            let own = panics.iter().rposition(|it| it.0 == thread).unwrap();
            let (_, place, message) = panics.remove(own);
            if found
                .get(&place)
                .is_none_or(|(other, _)| input.bytes.len() < other.bytes.len())
            {
                found.insert(place, (input, message));
            }
        }
    }
    let describe = |(index, (input, message)): (usize, &(Sample, String))| {
        let path = folder.join(format!("{index}-{}", input.name));
        fs::write(&path, &input.bytes).unwrap();
        format!(
            "\ninput: {}\n{}",
            path.display(),
            ralph::text::clip(message, 3000)
        )
    };
    let failures: String = found.values().enumerate().map(describe).collect();
    assert!(failures.is_empty(), "{failures}");
}

/// A refusal is short, safe to print, and ends with a next step.
#[track_caller]
fn assert_helpful(error: &anyhow::Error) {
    let text = ralph::text::explain(error);
    let last = text.lines().last().unwrap_or_default();
    assert!(last.starts_with("help: ") && text.len() < 3000, "{text}");
    assert!(!text.contains('\u{1b}'), "{text:?}");
}

#[test]
#[should_panic(expected = "a planted fault")]
fn the_fuzzer_finds_a_fault_that_no_sample_shows() {
    fuzz("config", 500, Vec::new(), |sample, _| {
        assert!(!sample.bytes.contains(&0), "a planted fault");
    });
}
