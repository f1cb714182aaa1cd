//! Puts the previous task file and its notes away when the list gets a new `branchName`.

use anyhow::Result;

use super::books::Books;
use super::past::Past;
use crate::backlog::{Backlog, Mark};
use crate::git::{Commit, Edit, Node, Oid, Repo};
use crate::journal::Origin;
use crate::path::{file_name, parent};
use crate::text::{self, join_path};

/// There are none if the name is the same, or the user has archived the file already.
pub fn edits(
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
        parent(books.task_file.as_deref().unwrap_or_default()),
        "archive",
    );
    if has_copy(repo, books, &origin.tree, &archive, &old.tree)? {
        return Ok(Vec::new());
    }
    let folder = format!("{archive}/{}-{stem}", jiff::ZonedDateTime::now().date());
    let mut edits = Vec::new();
    for (path, node) in repo.edits_from(&old.tree, books.paths())? {
        edits.push((join_path(&folder, file_name(&path)), node));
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
    let (list, name) = (repo.node(old, path)?, file_name(path));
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
