//! What a branch takes from the user: their base commit, and uncommitted files that the run needs.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};

use super::books::{Books, folder_of};
use super::checkout;
use super::past::Past;
use super::project::Project;
use crate::backlog::{Backlog, Mark};
use crate::git::{Commit, Edit, Node, Oid, Repo};
use crate::journal::Origin;
use crate::text::{self, join_path};
use crate::workspace::is_litter;

/// A file that a task mentions goes with the run only if it is a document or a mock-up.
const DOCUMENTS: &[&str] = &[
    "md", "markdown", "mdx", "txt", "rst", "adoc", "pdf", "png", "jpg", "jpeg", "webp", "svg",
];

/// The commit that a branch grows from. A repository may have none yet.
pub struct Base {
    pub name: Option<String>,
    pub commit: Option<Commit>,
}

impl Base {
    /// `named`, or else what the branch grew from before, or else `HEAD`.
    pub fn find(repo: &Repo, named: Option<&str>, before: Option<&str>) -> Result<Base> {
        let look_up = |name: &str| anyhow::Ok(repo.branch(name)?.or(repo.commit(name)?));
        if let Some(name) = named {
            let commit = look_up(name)?.with_context(|| {
                format!("there is no branch {name:?} to start from\nhelp: give --base-branch one that `git branch --all` lists")
            })?;
            return Ok(Base {
                name: Some(name.into()),
                commit: Some(commit),
            });
        }
        if let Some(commit) = before.map(look_up).transpose()?.flatten() {
            return Ok(Base {
                name: before.map(Into::into),
                commit: Some(commit),
            });
        }
        Ok(Base {
            name: repo.current_branch()?,
            commit: repo.commit("HEAD")?,
        })
    }
}

/// The checkout's uncommitted files.
pub struct Dirty {
    pub taken: Vec<String>,
    pub left: Vec<String>,
    /// Untracked files that hold secrets by their names. No option takes them.
    pub withheld: Vec<String>,
    /// The files that count only as they are now. `None` stands for all.
    followed: Option<Vec<String>>,
}

impl Dirty {
    pub fn sort(
        project: &Project,
        backlog: &Backlog,
        books: &Books,
        takes_all: bool,
    ) -> Result<Dirty> {
        if takes_all {
            // Its files may hold conflict markers.
            checkout::ensure_settled(&project.repo)?;
        }
        let root = &project.repo.root;
        let mut needed: HashSet<_> = project.instruction_files().into_iter().collect();
        needed.extend(books.paths());
        needed.insert(project.config_file());
        let list = encoding_rs::UTF_8.decode(backlog.bytes()).0;
        let is_cited = |path: &str| {
            let beside = path.strip_prefix(&join_path(folder_of(&books.label), ""));
            let in_package = path.strip_prefix(&join_path(&project.place.package, ""));
            let is_document = path
                .rsplit_once('.')
                .is_some_and(|(_, end)| DOCUMENTS.contains(&&*end.to_lowercase()));
            is_document
                && root.join(path).exists()
                && [Some(path), beside, in_package]
                    .into_iter()
                    .flatten()
                    .any(|name| mentions(&list, name))
        };
        let mut files = project.repo.uncommitted()?;
        files.retain(|file| file.is_tracked || !is_litter(root, &file.path));
        let withheld = files.extract_if(.., |file| {
            takes_all && !file.is_tracked && holds_secrets(&file.path)
        });
        let withheld = withheld.map(|file| file.path).collect();
        let paths = files.into_iter().map(|file| file.path);
        let (taken, left) =
            paths.partition(|path| takes_all || needed.contains(path) || is_cited(path));
        let mut followed = project.instruction_files();
        followed.push(project.config_file());
        Ok(Dirty {
            taken,
            left,
            withheld,
            followed: (!takes_all).then_some(followed),
        })
    }

    /// `earlier` without the carried files that the user has deleted or reverted since.
    pub fn still_wanted(&self, earlier: &Origin) -> Origin {
        let taken: HashSet<_> = self.taken.iter().collect();
        let is_followed = |path| self.followed.as_ref().is_none_or(|all| all.contains(path));
        let carried = earlier.carried.iter();
        let carried = carried.filter(|(path, _)| taken.contains(path) || !is_followed(path));
        Origin {
            carried: carried.cloned().collect(),
            ..earlier.clone()
        }
    }
}

fn holds_secrets(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let is_settings =
        name.starts_with(".env") && !ends_with(&[".example", ".sample", ".template", ".dist"]);
    is_settings
        || ends_with(&[
            ".pem",
            ".key",
            ".p12",
            "id_rsa",
            "id_ed25519",
            ".netrc",
            ".pypirc",
        ])
}

/// Whether `text` has `name` as a whole path, and not as a part of a longer one.
fn mentions(text: &str, name: &str) -> bool {
    let continues = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '/');
    text.match_indices(name).any(|(start, _)| {
        let before = &text[..start];
        let is_start =
            before.ends_with("./") || before.ends_with("\\n") || !before.ends_with(continues);
        is_start && !text[start + name.len()..].starts_with(continues)
    })
}

/// The files that `earlier` carried, less those that the user's commits up to `tree` have changed.
pub fn still_carried(repo: &Repo, earlier: Option<&Origin>, tree: &Oid) -> Result<Vec<Edit>> {
    let Some(earlier) = earlier else {
        return Ok(Vec::new());
    };
    let old = repo.tree_of(earlier.base.as_ref())?;
    let mut edits = Vec::new();
    // Git may have pruned the objects of a branch that was deleted long ago.
    if repo.look_up(old.as_str())?.is_some() && repo.look_up(earlier.tree.as_str())?.is_some() {
        for edit in &earlier.carried {
            if repo.node(&old, &edit.0)? == repo.node(tree, &edit.0)? {
                edits.push(edit.clone());
            }
        }
    }
    Ok(edits)
}

/// `base` with the checkout's version of `paths`. What was carried `earlier` stays.
pub fn take(
    repo: &Repo,
    base: Option<Commit>,
    earlier: Option<&Origin>,
    paths: &[String],
) -> Result<Origin> {
    let tree = repo.tree_of(base.as_ref())?;
    let mut carried: BTreeMap<_, _> = still_carried(repo, earlier, &tree)?.into_iter().collect();
    carried.extend(repo.store_working_files(paths)?);
    let carried: Vec<_> = carried.into_iter().collect();
    Ok(Origin {
        tree: repo.edit(&tree, &carried)?,
        base,
        carried,
    })
}

/// A tree that has to be merged into a branch before its tasks start.
#[derive(Clone)]
pub struct Incoming {
    pub subject: String,
    /// What both sides have.
    pub ancestor: Oid,
    pub tree: Oid,
    /// The merge's second parent, if there are commits to merge.
    pub parent: Option<Oid>,
    /// Set if it comes from the user.
    pub origin: Option<Origin>,
}

impl Incoming {
    /// What `origin` has to add to `tip`, which forked from it at `fork` and last took `earlier`.
    pub fn from_user(
        repo: &Repo,
        origin: &Origin,
        earlier: Option<&Origin>,
        fork: Option<&Commit>,
        name: &str,
    ) -> Result<Incoming> {
        let shared = repo.tree_of(fork)?;
        let parent = origin
            .base
            .as_ref()
            .filter(|base| Some(*base) != fork)
            .map(|base| base.id.clone());
        Ok(Incoming {
            subject: match parent {
                Some(_) => format!("Merge {name}"),
                None => "Take uncommitted files from the checkout".into(),
            },
            ancestor: repo.edit(&shared, &still_carried(repo, earlier, &shared)?)?,
            tree: origin.tree.clone(),
            parent,
            origin: Some(origin.clone()),
        })
    }

    /// Whether merging it would change no more than the task file, which every task's commit renews.
    pub fn is_empty(&self, repo: &Repo, books: &Books) -> Result<bool> {
        let task_file = repo.edits_from(&self.tree, &books.task_file)?;
        Ok(self.parent.is_none() && repo.edit(&self.ancestor, &task_file)? == self.tree)
    }
}

/// If the task file has a new `branchName`, the edits that archive the previous file and its notes.
pub fn archive(
    repo: &Repo,
    backlog: &Backlog,
    books: &Books,
    past: &Past,
    origin: &Origin,
) -> Result<Vec<Edit>> {
    let Some(name) = &backlog.branch_name else {
        return Ok(Vec::new());
    };
    let named_in = |commit: &Commit| {
        let bytes = repo.file(&commit.tree, books.task_file.as_ref()?).ok()??;
        Backlog::parse(&backlog.path, bytes).ok()?.branch_name
    };
    // The branch's own copy has the ticks; the base's is all there is in a fresh clone.
    let mut previous = None;
    if let Some(start) = past
        .starts()
        .find(|start| past.last_landed_on(&start.branch).is_some())
    {
        let landed = past
            .last_landed_on(&start.branch)
            .map(|commit| repo.commit(commit.as_str()));
        previous = start.named.clone().zip(landed.transpose()?.flatten());
    }
    let with_name = |commit: Commit| Some((named_in(&commit)?, commit));
    let mut committed = origin.base.clone().and_then(with_name);
    let is_untouched = backlog.tasks.iter().all(|task| task.mark != Mark::Done);
    if let (None, Some((current, base))) = (&previous, &committed)
        && current == name
        && is_untouched
    {
        // The user has committed the new list already.
        let change = repo.git(&["rev-list", "-1", base.id.as_str(), "--"]);
        let change = change.args([format!(":(literal){}", books.label)]).text()?;
        committed = repo.commit(&format!("{change}^"))?.and_then(with_name);
    }
    let Some((old_name, old)) = previous
        .or(committed)
        .filter(|(old_name, _)| old_name != name)
    else {
        return Ok(Vec::new());
    };
    let stem = text::slug(old_name.strip_prefix("ralph/").unwrap_or(&old_name));
    let archive = join_path(
        folder_of(books.task_file.as_deref().unwrap_or_default()),
        "archive",
    );
    if has_copy(repo, books, &origin.tree, &archive, &old.tree)? {
        return Ok(Vec::new());
    }
    let folder = format!("{archive}/{}-{stem}", jiff::ZonedDateTime::now().date());
    let mut edits = Vec::new();
    for (path, node) in repo.edits_from(&old.tree, books.paths())? {
        edits.push((
            join_path(&folder, path.rsplit('/').next().unwrap_or(&path)),
            node,
        ));
    }
    // Notes that the user has added to since then are not old.
    if let Some(path) = &books.notes
        && let (Some(archived), Some(present)) =
            (repo.file(&old.tree, path)?, repo.file(&origin.tree, path)?)
        && archived.starts_with(&present)
    {
        edits.push((path.clone(), None));
    }
    Ok(edits)
}

/// Whether a folder in `archive` has the task file of `old`, because the user archived it.
fn has_copy(repo: &Repo, books: &Books, tree: &Oid, archive: &str, old: &Oid) -> Result<bool> {
    let archive = repo.node(tree, archive)?.filter(Node::is_folder);
    let (Some(archive), Some(path)) = (archive, &books.task_file) else {
        return Ok(false);
    };
    let (list, name) = (
        repo.node(old, path)?,
        path.rsplit('/').next().unwrap_or(path),
    );
    for folder in repo
        .listing(&archive.oid)?
        .values()
        .filter(|node| node.is_folder())
    {
        if list.is_some() && repo.node(&folder.oid, name)? == list {
            return Ok(true);
        }
    }
    Ok(false)
}
