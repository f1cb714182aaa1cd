//! Sorts the checkout's uncommitted files into those that go with a run and those that stay.

use std::collections::HashSet;

use anyhow::Result;

use super::books::Books;
use super::checkout;
use super::project::Project;
use crate::backlog::Backlog;
use crate::journal::Origin;
use crate::path::{extension, file_name, parent};
use crate::text::join_path;
use crate::workspace::is_litter;

/// A file that a task mentions goes with the run only if it is a document or a mock-up.
const DOCUMENTS: &[&str] = &[
    "md", "markdown", "mdx", "txt", "rst", "adoc", "pdf", "png", "jpg", "jpeg", "webp", "svg",
];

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
            let beside = path.strip_prefix(&join_path(parent(&books.label), ""));
            let in_package = path.strip_prefix(&join_path(&project.place.package, ""));
            let is_document = DOCUMENTS.contains(&&*extension(path).to_lowercase());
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
    let name = file_name(path);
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
