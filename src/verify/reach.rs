//! Which packages of a monorepo a change can affect. Wherever there is doubt, it affects them all.
//!
//! Manifests are not trusted to be complete: a package uses another if any of its files names it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::git::{Oid, Repo, text_fields};
use crate::project::{self, Files, Package, Place};
use crate::workspace::TreeFiles;

/// Files outside the packages that list them and lead no check from one to another.
#[rustfmt::skip]
const LISTS: &[&str] = &[
    ".md", ".lock", "-lock.json", "-lock.yaml", ".sum", "Procfile", "compose.yml", "compose.yaml",
    ".gitignore", "CODEOWNERS", "prd.json", "progress.txt", "pnpm-workspace.yaml", "go.work",
];
/// Manifests outside the packages, which list them too, but may also map a name to a path in one.
const MANIFESTS: &[&str] = &["package.json", "pyproject.toml", "Cargo.toml"];

pub struct Reach {
    pub packages: Vec<Package>,
    /// Why each affected package is, by its folder.
    pub affected: BTreeMap<String, String>,
}

impl Reach {
    /// `changed` are the paths that differ between the trees, without Ralph's own `books`.
    pub fn of(
        repo: &Repo,
        place: &Place,
        [before, after]: [&Oid; 2],
        changed: &[&String],
        books: &[String],
    ) -> Result<Reach> {
        let files = |tree| TreeFiles {
            repo,
            tree,
            copies: &[],
        };
        let mut packages = project::packages(&files(after), place);
        let mut affected = BTreeMap::new();
        if packages.is_empty() || changed.is_empty() {
            return Ok(Reach { packages, affected });
        }
        // What a change removes may still be named elsewhere.
        for old in project::packages(&files(before), place) {
            if let Some(package) = packages.iter_mut().find(|it| it.dir == old.dir) {
                package.names.extend(old.names);
                package.inputs.extend(old.inputs);
            }
        }
        // Packages may share one installation, so a manifest counts for all.
        let is_shared = |path: &&&String| {
            packages.iter().all(|package| !package.holds(path))
                || packages.iter().any(|package| package.inputs.contains(path))
        };
        let shared = changed.iter().find(is_shared);
        for package in &packages {
            let own = changed.iter().find(|path| package.holds(path));
            let reason = own.or(shared).map(|path| format!("{path} has changed"));
            affected.extend(reason.map(|reason| (package.dir.clone(), reason)));
        }
        if affected.len() < packages.len() {
            let uses = uses(&files(after), &packages, books)?;
            while let Some(((user, _), why)) = uses.iter().find(|((user, used), _)| {
                let is_affected = |&index: &usize| affected.contains_key(&packages[index].dir);
                is_affected(used) && !is_affected(user)
            }) {
                affected.insert(packages[*user].dir.clone(), why.clone());
            }
        }
        Ok(Reach { packages, affected })
    }

    pub fn spares(&self, dir: &str) -> bool {
        self.packages.iter().any(|it| it.dir == dir) && !self.affected.contains_key(dir)
    }
}

/// For each package and another that it may use, the evidence.
fn uses(
    files: &TreeFiles,
    packages: &[Package],
    books: &[String],
) -> Result<BTreeMap<(usize, usize), String>> {
    let all = || 0..packages.len();
    let holders = |path: &str| Vec::from_iter(all().filter(|&it| packages[it].holds(path)));
    let is_list = |path: &str| {
        LISTS.iter().any(|end| path.ends_with(end))
            || path.starts_with(".github/")
            || books.iter().any(|book| book == path)
    };
    // A file outside the packages, such as a shared config, may serve any of them.
    let users = |path: &str| match holders(path) {
        none if none.is_empty() && !is_list(path) => all().collect(),
        holders => holders,
    };
    let mut uses = BTreeMap::new();
    let mut note = |users: &[usize], used: usize, why: &dyn Fn() -> String| {
        for &user in users {
            uses.entry((user, used)).or_insert_with(why);
        }
    };
    for (user, used) in all().flat_map(|user| all().map(move |used| (user, used))) {
        let (own, other) = (&packages[user], &packages[used]);
        if own.depends_on.contains(&other.dir) || own.holds(&other.dir) || other.holds(&own.dir) {
            note(&[user], used, &|| format!("it depends on {}", other.dir));
        }
    }

    let names: BTreeSet<_> = packages.iter().flat_map(|it| &it.names).collect();
    let patterns = names.iter().flat_map(|name| ["-e", name]);
    for (path, name) in grep(files, ["-o", "-w", "-F"].into_iter().chain(patterns))? {
        let is_manifest =
            holders(&path).is_empty() && MANIFESTS.iter().any(|it| path.ends_with(it));
        let leads_inside = || {
            let text = files.read(&path).unwrap_or_default();
            String::from_utf8_lossy(&text).contains(&format!("{name}/"))
        };
        if !is_manifest || leads_inside() {
            for used in all().filter(|&it| packages[it].names.contains(&name)) {
                let why = || format!("{path} names {name}, of {}", packages[used].dir);
                note(&users(&path), used, &why);
            }
        }
    }

    // A path that leaves its package for no known file or package could lead anywhere.
    let top = files.list("").into_iter().filter(|entry| !entry.is_dir);
    let known: Vec<_> = (top.map(|entry| entry.name))
        .chain(packages.iter().map(|it| it.folder().into()))
        .map(|name| format!("/{name}"))
        .collect();
    let mut loose = links(files)?;
    for (path, line) in grep(files, ["-E", "-e", r#"(^|["'`/ =])\.\.(["'`/ ]|$)"#])? {
        let leaves = |&holder: &usize| {
            let depth = path[packages[holder].dir.len() + 1..].matches('/').count();
            line.matches("..").count() > depth
        };
        if holders(&path).iter().any(leaves) && !known.iter().any(|name| line.contains(name)) {
            loose.push(path);
        }
    }
    for path in loose.iter().filter(|path| !path.ends_with(".md")) {
        for used in all() {
            note(&users(path), used, &|| {
                format!("{path} may lead to any package")
            });
        }
    }
    Ok(uses)
}

/// The distinct paths and matches.
fn grep<'a>(
    files: &TreeFiles,
    arguments: impl IntoIterator<Item = &'a str>,
) -> Result<BTreeSet<(String, String)>> {
    let plain = ["--no-color", "--no-line-number", "--no-column"];
    let git = files.repo.git(&["grep", "-z", "--text"]).args(plain);
    let (_, output) = git
        .args(arguments)
        .args([files.tree.as_str(), "--"])
        .answer()?;
    let (mut found, prefix) = (BTreeSet::new(), format!("{}:", files.tree));
    let output = String::from_utf8_lossy(&output);
    let mut rest = &*output;
    while let Some((path, after)) = rest.split_once('\0') {
        let (text, next) = after.split_once('\n').unwrap_or((after, ""));
        found.insert((path.trim_start_matches(&prefix).into(), text.into()));
        rest = next;
    }
    Ok(found)
}

/// Symbolic links and submodules, which `git grep` does not read.
fn links(files: &TreeFiles) -> Result<Vec<String>> {
    let git = files
        .repo
        .git(&["ls-tree", "-r", "-z", files.tree.as_str()]);
    let output = git.bytes()?;
    let links = text_fields(&output).filter(|entry| !entry.starts_with("100"));
    let paths = links.filter_map(|entry| Some(entry.split_once('\t')?.1.into()));
    Ok(paths.collect())
}
