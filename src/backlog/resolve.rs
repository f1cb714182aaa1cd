//! From drafts to tasks: unique ids, dependencies that exist, and a graph without cycles.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use anyhow::{Error, Result};

use super::Task;
use super::draft::{Draft, Listing, Reference, ReferenceKind};
use super::graph::{Cycle, Graph};
use super::source::Source;
use super::typo::spelling;
use super::words::{HYPHENS, clip, one_line, quoted};
use crate::text::is_plain_line;

const MAX_TITLE_CHARS: usize = 400;
const MAX_ID_CHARS: usize = 200;
const MAX_SLUG_BYTES: usize = 60;
/// How much of its fingerprint tells a task from others with the same id.
pub const SUFFIX_LENGTH: usize = 6;

pub fn resolve(source: &Source, listing: &mut Listing) -> Result<(Vec<Task>, Graph)> {
    let mut drafts = std::mem::take(&mut listing.drafts);
    let warnings = &mut listing.warnings;
    for draft in &mut drafts {
        tidy(&mut draft.task);
        draft.task.line = source.line_number(draft.at);
    }
    let ids = unique_ids(source, &drafts, warnings);
    let links = link(source, &drafts, &ids, warnings)?;

    let graph = match Graph::new(drafts.len(), with_milestones(&drafts, &links, true)) {
        Ok(graph) => graph,
        Err(cycle) => {
            let graph = Graph::new(drafts.len(), with_milestones(&drafts, &links, false))
                .map_err(|cycle| cycle_error(source, &drafts, &ids, &links, cycle))?;
            if listing.stages_are_stated {
                return Err(cycle_error(source, &drafts, &ids, &links, cycle));
            }
            let first = cycle.0.iter().find_map(|&node| drafts.get(node));
            let message = "dependencies contradict the order of the phases, so only they are used";
            warnings.push(source.warning(first.map_or(0, |draft| draft.at), message));
            graph
        }
    };

    let tasks = drafts.into_iter().enumerate().map(|(index, draft)| {
        let named = links[index].iter().filter(|link| link.is_named);
        Task {
            id: ids[index].clone(),
            depends_on: named.map(|link| ids[link.task].clone()).collect(),
            ..draft.task
        }
    });
    Ok((tasks.collect(), graph))
}

/// Ids, titles and criteria go into commit messages and variables, so each is one line.
fn tidy(task: &mut Task) {
    for line in [&mut task.id, &mut task.title]
        .into_iter()
        .chain(&mut task.criteria)
    {
        if !is_plain_line(line) {
            *line = one_line(line);
        }
    }
    if let Cow::Owned(id) = clip(&task.id, MAX_ID_CHARS) {
        task.id = id;
    }
    if let Cow::Owned(title) = clip(&task.title, MAX_TITLE_CHARS) {
        task.description = format!("{}\n\n{}", task.title, task.description);
        task.title = title;
    }
    if task.description.trim().len() < task.description.len() {
        task.description = task.description.trim().to_owned();
    }
    task.criteria.retain(|criterion| !criterion.is_empty());
}

/// The id of a task that states none.
pub fn slug_of(title: &str) -> String {
    let mut slug = slug::slugify(title);
    if slug.len() > MAX_SLUG_BYTES {
        slug.truncate(slug[..=MAX_SLUG_BYTES].rfind('-').unwrap_or(MAX_SLUG_BYTES));
    }
    if slug.is_empty() { "task".into() } else { slug }
}

/// Tasks that would share an id get a suffix from their content, which reordering leaves alone.
fn unique_ids(source: &Source, drafts: &[Draft], warnings: &mut Vec<String>) -> Vec<String> {
    let tasks = || drafts.iter().map(|draft| &draft.task);
    let wanted: Vec<String> = tasks()
        .map(|task| match task.id.as_str() {
            "" => slug_of(&task.title),
            id => id.to_owned(),
        })
        .collect();
    // How many tasks want each id, and how many of those state it.
    let mut claims: HashMap<&str, (usize, usize)> = HashMap::with_capacity(drafts.len());
    for (task, id) in tasks().zip(&wanted) {
        let (all, stated) = claims.entry(id).or_default();
        *all += 1;
        *stated += usize::from(!task.id.is_empty());
    }

    let mut first_lines = HashMap::new();
    let mut copies: HashMap<String, usize> = HashMap::new();
    let unique = drafts.iter().zip(&wanted).map(|(draft, id)| {
        let task = &draft.task;
        let is_stated = !task.id.is_empty();
        let (all, stated) = claims[id.as_str()];
        if all == 1 || (is_stated && stated == 1) {
            return id.clone();
        }
        let base = format!("{id}-{}", &task.fingerprint()[..SUFFIX_LENGTH]);
        let count = copies.entry(base.clone()).or_default();
        let unique = loop {
            *count += 1;
            let candidate = match *count {
                1 => base.clone(),
                count => format!("{base}-{count}"),
            };
            if !claims.contains_key(candidate.as_str()) {
                break candidate;
            }
        };
        let (what, name) = if is_stated {
            ("id", id)
        } else {
            ("title", &task.title)
        };
        match first_lines.get(&(what, name)) {
            Some(line) => {
                let name = quoted(name);
                let message = format!(
                    "duplicate {what} {name}, also on line {line}; this task is `{unique}`"
                );
                warnings.push(source.warning(draft.at, &message));
            }
            None => drop(first_lines.insert((what, name), task.line)),
        }
        unique
    });
    unique.collect()
}

/// A reference that was resolved.
struct Link {
    task: usize,
    is_named: bool,
    span: Range<usize>,
}

#[derive(Clone, Copy)]
enum Found {
    One(usize),
    Several(usize, usize),
}

fn index(names: impl Iterator<Item = (String, usize)>) -> HashMap<String, Found> {
    let mut index = HashMap::new();
    for (name, task) in names {
        let found = index.entry(name).or_insert(Found::One(task));
        if let Found::One(first) = *found
            && first != task
        {
            *found = Found::Several(first, task);
        }
    }
    index
}

/// Finds tasks by what a dependency calls them. Each index is built when it is first needed.
struct Directory<'a> {
    drafts: &'a [Draft],
    ids: &'a [String],
    exact: OnceCell<HashMap<String, Found>>,
    loose: OnceCell<HashMap<String, Found>>,
    respelt: OnceCell<HashMap<String, Found>>,
    series: OnceCell<HashSet<&'a str>>,
}

/// The `US-` of `US-001`.
fn series_of(id: &str) -> Option<&str> {
    id.find(|c: char| c.is_ascii_digit())
        .map(|digit| &id[..digit])
}

impl Directory<'_> {
    fn find(&self, name: &str) -> Option<Found> {
        let stated_ids = || {
            self.drafts
                .iter()
                .map(|draft| draft.task.id.clone())
                .zip(0..)
        };
        let all_names = || {
            self.drafts.iter().enumerate().flat_map(|(task, draft)| {
                let names = [&self.ids[task], &draft.task.id, &draft.task.title];
                let names = names.into_iter().chain(&draft.aliases);
                names.map(move |name| (one_line(name).to_lowercase(), task))
            })
        };
        let exact = self.exact.get_or_init(|| index(stated_ids())).get(name);
        let loose = || {
            self.loose
                .get_or_init(|| index(all_names()))
                .get(&name.to_lowercase())
        };
        let respelt = || {
            let names = || all_names().map(|(name, task)| (spelling(&name), task));
            self.respelt
                .get_or_init(|| index(names()))
                .get(&spelling(name))
        };
        exact.or_else(loose).or_else(respelt).copied()
    }

    /// Whether `name` is numbered as this file's ids are, and so must mean a task.
    fn looks_like_id(&self, name: &str) -> bool {
        let ids = self
            .drafts
            .iter()
            .filter_map(|draft| series_of(&draft.task.id));
        let series = self.series.get_or_init(|| ids.collect());
        series_of(name).is_some_and(|prefix| {
            series.contains(prefix) || series.contains(&*prefix.replace(HYPHENS, "-"))
        })
    }

    /// People decorate names and explain them: `**US-001** (the schema) and US-002`.
    fn names_in_prose<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let bare = |word: &'t str| word.trim_matches(|c: char| !c.is_alphanumeric());
        let words = text.split([' ', ',', ';', '/']).map(bare);
        let ids: Vec<_> = words.filter(|word| self.looks_like_id(word)).collect();
        if !ids.is_empty() {
            return ids;
        }
        let parts = text.split([',', ';']).map(str::trim);
        parts
            .map(|part| {
                if self.find(part).is_some() {
                    part
                } else {
                    bare(part)
                }
            })
            .collect()
    }

    fn help_for(&self, name: &str) -> String {
        let name = clip(name, MAX_SLUG_BYTES);
        let scores = (self.ids.iter()).map(|id| (strsim::normalized_levenshtein(&name, id), id));
        match scores
            .filter(|(score, _)| *score > 0.7)
            .max_by(|a, b| a.0.total_cmp(&b.0))
        {
            Some((_, id)) => format!("correct or remove it; the nearest id is {}", quoted(id)),
            None => "name a task of this file, or remove the dependency".into(),
        }
    }
}

fn link(
    source: &Source,
    drafts: &[Draft],
    ids: &[String],
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<Link>>> {
    let directory = Directory {
        drafts,
        ids,
        exact: OnceCell::new(),
        loose: OnceCell::new(),
        respelt: OnceCell::new(),
        series: OnceCell::new(),
    };
    let mut last_dependant = vec![usize::MAX; drafts.len()];
    let mut all = Vec::with_capacity(drafts.len());
    for (dependant, draft) in drafts.iter().enumerate() {
        let mut links = Vec::new();
        for reference in &draft.references {
            for task in targets(source, &directory, &ids[dependant], reference, warnings)? {
                let is_named = reference.kind != ReferenceKind::Remark;
                if std::mem::replace(&mut last_dependant[task], dependant) != dependant {
                    links.push(Link {
                        task,
                        is_named,
                        span: reference.span.clone(),
                    });
                }
            }
        }
        all.push(links);
    }
    Ok(all)
}

/// The tasks that a reference means: it is one name, or else a list of names.
fn targets(
    source: &Source,
    directory: &Directory,
    dependant: &str,
    reference: &Reference,
    warnings: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let whole = one_line(&reference.name);
    let is_field = reference.kind == ReferenceKind::Field;
    let names: Vec<&str> = match directory.find(&whole) {
        Some(Found::One(task)) => return Ok(vec![task]),
        Some(Found::Several(..)) => vec![&whole],
        None if is_field => whole.split(',').map(str::trim).collect(),
        None => directory.names_in_prose(&whole),
    };

    let mut tasks = Vec::new();
    let mut has_warned = false;
    for name in names.into_iter().filter(|name| !name.is_empty()) {
        let says = || format!("{} depends on {}", quoted(dependant), quoted(name));
        let span = reference.span.clone();
        match directory.find(name) {
            Some(Found::One(task)) => tasks.push(task),
            _ if reference.kind == ReferenceKind::Remark => {}
            Some(Found::Several(first, second)) => {
                let [first, second] = [first, second].map(|task| directory.drafts[task].task.line);
                let message = format!(
                    "{}, a duplicate: lines {first} and {second} both have that name",
                    says()
                );
                return Err(source.error(span, &message, "give each of them its own id"));
            }
            None if is_field || directory.looks_like_id(name) => {
                let message = format!("unknown dependency: {}, which is not in this file", says());
                return Err(source.error(span, &message, &directory.help_for(name)));
            }
            None if has_warned => {}
            None => {
                has_warned = true;
                let message = format!("{}, which is no task, so nothing waits for it", says());
                warnings.push(source.warning(span.start, &message));
            }
        }
    }
    Ok(tasks)
}

/// Each node's prerequisites: the named ones and, if `ordered`, those of stages and remarks.
fn with_milestones(drafts: &[Draft], links: &[Vec<Link>], ordered: bool) -> Vec<Vec<usize>> {
    let of_kind = |links: &[Link], is_named: bool| -> Vec<usize> {
        let links = links.iter().filter(|link| link.is_named == is_named);
        links.map(|link| link.task).collect()
    };
    let mut nodes: Vec<_> = links.iter().map(|links| of_kind(links, true)).collect();
    if !ordered {
        return nodes;
    }

    let mut stages: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    for (task, draft) in drafts.iter().enumerate() {
        stages.entry(draft.stage).or_default().push(task);
        let remarked = of_kind(&links[task], false);
        if !remarked.is_empty() {
            let milestone = nodes.len();
            nodes[task].push(milestone);
            nodes.push(remarked);
        }
    }
    let mut previous = None;
    for (earlier, later) in stages.values().zip(stages.values().skip(1)) {
        let milestone = nodes.len();
        // Milestones form a chain, so that a stage that is done already does not open a gap.
        nodes.push(earlier.iter().copied().chain(previous).collect());
        for &task in later {
            nodes[task].push(milestone);
        }
        previous = Some(milestone);
    }
    nodes
}

fn cycle_error(
    source: &Source,
    drafts: &[Draft],
    ids: &[String],
    links: &[Vec<Link>],
    Cycle(nodes): Cycle,
) -> Error {
    const SHOWN: usize = 12;
    let tasks: Vec<usize> = nodes
        .iter()
        .copied()
        .filter(|&node| node < ids.len())
        .collect();
    let mut names: Vec<String> = tasks
        .iter()
        .take(SHOWN)
        .map(|&task| quoted(&ids[task]))
        .collect();
    if tasks.len() > SHOWN {
        names.push(format!("{} more", tasks.len() - SHOWN));
    }
    names.extend(names.first().cloned());

    let mut steps = nodes.iter().zip(nodes.iter().cycle().skip(1));
    let link =
        steps.find_map(|(&node, &next)| links.get(node)?.iter().find(|link| link.task == next));
    let start = tasks.first().map_or(0, |&task| drafts[task].at);
    let help = match tasks.len() < nodes.len() {
        true => "lower groups run first: remove this dependency, or change a `parallel_group`",
        false => "remove one of these dependencies",
    };
    source.error(
        link.map_or(start..start, |link| link.span.clone()),
        &format!("dependency cycle: {}", names.join(" -> ")),
        help,
    )
}
