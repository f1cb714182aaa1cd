//! A read-only view of a project's files, on disk or in a git tree.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use crate::path::{self, file_name};
pub(super) use crate::text::among;

/// The most folders that one search lists, which keeps detection quick in any repository.
const SEARCH_LIMIT: usize = 100;

/// Folders of dependencies and build output.
const NOT_SOURCE: &str = "node_modules vendor third_party target dist build out coverage venv env \
                          __pycache__ site-packages";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub is_dir: bool,
}

/// Paths are relative to the repository root, which is `""`.
pub trait Files {
    fn read(&self, path: &str) -> Option<Vec<u8>>;
    /// Empty if there is no such folder.
    fn list(&self, dir: &str) -> Vec<Entry>;
}

/// The files of a directory on disk.
#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Files for Folder {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let path = self.0.join(path);
        // Reading a named pipe would never end.
        path.is_file().then(|| fs::read(path).ok())?
    }

    fn list(&self, dir: &str) -> Vec<Entry> {
        let entries = fs::read_dir(self.0.join(dir)).into_iter().flatten();
        entries
            .filter_map(|entry| {
                let entry = entry.ok()?;
                Some(Entry {
                    name: entry.file_name().into_string().ok()?,
                    is_dir: entry.file_type().ok()?.is_dir(),
                })
            })
            .collect()
    }
}

/// Lists each folder once, however many stacks look at it.
pub(super) struct Tree<'a> {
    files: &'a dyn Files,
    listings: RefCell<HashMap<String, Rc<[Entry]>>>,
}

impl<'a> Tree<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        let listings = RefCell::default();
        Tree { files, listings }
    }

    pub fn dir(&'a self, path: &str) -> Dir<'a> {
        let mut listings = self.listings.borrow_mut();
        let entries = listings.entry(path.to_owned()).or_insert_with(|| {
            let mut entries = self.files.list(path);
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            entries.into()
        });
        Dir {
            tree: self,
            path: path.to_owned(),
            entries: Rc::clone(entries),
        }
    }
}

#[derive(Clone)]
pub(super) struct Dir<'a> {
    tree: &'a Tree<'a>,
    pub path: String,
    entries: Rc<[Entry]>,
}

/// What a bounded search saw.
pub(super) struct Search {
    /// Relative to the folder where the search began.
    pub found: Vec<String>,
    /// Whether folders were left unlisted.
    pub cut_short: bool,
}

impl<'a> Dir<'a> {
    /// The path of `name` from the repository root.
    pub fn join(&self, name: &str) -> String {
        join(&self.path, name)
    }

    pub fn name(&self) -> &str {
        file_name(&self.path)
    }

    /// The path of this folder from `ancestor`.
    pub fn below(&self, ancestor: &Dir) -> &str {
        self.path[ancestor.path.len()..].trim_start_matches('/')
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        let files = self.entries.iter().filter(|entry| !entry.is_dir);
        files.map(|entry| entry.name.as_str())
    }

    pub fn has(&self, file: &str) -> bool {
        match file.rsplit_once('/') {
            Some((dir, file)) => self.child(dir).is_some_and(|dir| dir.has(file)),
            None => (self
                .entries
                .binary_search_by(|entry| entry.name.as_str().cmp(file)))
            .is_ok_and(|place| !self.entries[place].is_dir),
        }
    }

    /// The first of the space-separated `names` that is a file here.
    pub fn first(&self, names: &'static str) -> Option<&'static str> {
        names.split_whitespace().find(|name| self.has(name))
    }

    /// Those of the space-separated `names` that are files here, as paths from the root.
    pub fn existing(&self, names: &str) -> Vec<String> {
        let names = names.split_whitespace().filter(|name| self.has(name));
        names.map(|name| self.join(name)).collect()
    }

    /// A file's text; empty if there is no such file.
    pub fn text(&self, file: &str) -> String {
        let read = || self.tree.files.read(&self.join(file));
        let bytes = self.has(file).then(read).flatten().unwrap_or_default();
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    }

    /// The folder at a relative path, if it exists inside the repository.
    pub fn child(&self, path: &str) -> Option<Dir<'a>> {
        if path.starts_with('/') {
            return None;
        }
        let step = |dir: Dir<'a>, part| match part {
            "" | "." => Some(dir),
            ".." => dir.parent(),
            _ => (dir.entries.iter())
                .any(|entry| entry.is_dir && entry.name == part)
                .then(|| self.tree.dir(&dir.join(part))),
        };
        path.split('/').try_fold(self.clone(), step)
    }

    /// The folder at a path from the repository root.
    pub fn at(&self, path: &str) -> Dir<'a> {
        self.tree.dir(path)
    }

    pub fn parent(&self) -> Option<Dir<'a>> {
        let parent = path::parent(&self.path);
        (!self.path.is_empty()).then(|| self.tree.dir(parent))
    }

    /// This folder, then each one above it up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Dir<'a>> + use<'a> {
        std::iter::successors(Some(self.clone()), Dir::parent)
    }

    /// The names of the folders here that may hold the project's own code.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        let folders = self.entries.iter().filter(|entry| entry.is_dir);
        folders
            .map(|entry| entry.name.as_str())
            .filter(|name| !name.starts_with('.') && !among(NOT_SOURCE, name))
    }

    pub fn children(&self) -> impl Iterator<Item = Dir<'a>> {
        self.folders().map(|name| self.tree.dir(&self.join(name)))
    }

    /// Looks for up to `most` files whose relative path is `wanted`, nearest first.
    pub fn search(&self, most: usize, wanted: impl Fn(&str) -> bool) -> Search {
        let mut found = Vec::new();
        let mut queue = VecDeque::from([String::new()]);
        for _ in 0..SEARCH_LIMIT {
            let Some(path) = queue.pop_front() else { break };
            let dir = self.tree.dir(&self.join(&path));
            let paths = dir.files().map(|name| join(&path, name));
            found.extend(paths.filter(|path| wanted(path)).take(most - found.len()));
            for name in dir.folders() {
                if among("src test tests", name) {
                    queue.push_front(join(&path, name));
                } else {
                    queue.push_back(join(&path, name));
                }
            }
            if found.len() == most {
                break;
            }
        }
        let cut_short = !queue.is_empty();
        Search { found, cut_short }
    }

    /// False only if a complete search finds no such file.
    pub fn may_hold(&self, wanted: impl Fn(&str) -> bool) -> bool {
        let search = self.search(1, wanted);
        search.cut_short || !search.found.is_empty()
    }
}

pub(super) fn join(dir: &str, name: &str) -> String {
    if dir.is_empty() || name.is_empty() {
        format!("{dir}{name}")
    } else {
        format!("{dir}/{name}")
    }
}
