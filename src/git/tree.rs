//! Looks into trees and edits them, with no index and no work tree.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};

use super::{Oid, Repo};

pub(super) const FOLDER: u32 = 0o40000;
const FILE: u32 = 0o100644;
const SUBMODULE: u32 = 0o160000;
/// How many entries the cache of listings may hold.
const CACHE_LIMIT: usize = 50_000;
/// What a listing counts for beside its entries.
const LISTING_WEIGHT: usize = 10;

/// What a name in a tree points at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub mode: u32,
    pub oid: Oid,
}

impl Node {
    pub fn is_folder(&self) -> bool {
        self.mode == FOLDER
    }

    /// Its tree, if it is a folder.
    pub fn as_folder(&self) -> Option<&Oid> {
        self.is_folder().then_some(&self.oid)
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    pub fn is_symlink(&self) -> bool {
        self.mode == 0o120000
    }

    pub fn is_file(&self) -> bool {
        self.mode & 0o170000 == 0o100000
    }
}

/// A path and what it is to hold. `None` removes it.
pub type Edit = (String, Option<Node>);

pub(super) type Listing = BTreeMap<Vec<u8>, Node>;

#[derive(Default)]
pub struct Cache(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    listings: HashMap<Oid, Arc<Listing>>,
    weight: usize,
}

impl Cache {
    fn get(&self, tree: &Oid) -> Option<Arc<Listing>> {
        let kept = self.0.lock().expect("no thread panics");
        kept.listings.get(tree).cloned()
    }

    fn keep(&self, tree: &Oid, listing: Listing) -> Arc<Listing> {
        let mut kept = self.0.lock().expect("no thread panics");
        if kept.weight > CACHE_LIMIT {
            *kept = Kept::default();
        }
        kept.weight += listing.len() + LISTING_WEIGHT;
        let listing = Arc::new(listing);
        kept.listings.insert(tree.clone(), listing.clone());
        listing
    }
}

impl Repo {
    pub fn listing(&self, tree: &Oid) -> Result<Arc<Listing>> {
        if let Some(listing) = self.listings.get(tree) {
            return Ok(listing);
        }
        let listing = parse(&self.read(tree)?, tree.as_str().len() / 2)
            .with_context(|| format!("git tree {tree} is damaged"))?;
        Ok(self.listings.keep(tree, listing))
    }

    /// What `tree` holds at `path`, where "" is the tree itself.
    pub fn node(&self, tree: &Oid, path: &str) -> Result<Option<Node>> {
        let mut node = Node {
            mode: FOLDER,
            oid: tree.clone(),
        };
        for name in path.split('/').filter(|name| !name.is_empty()) {
            if !node.is_folder() {
                return Ok(None);
            }
            match self.listing(&node.oid)?.get(name.as_bytes()) {
                Some(child) => node = child.clone(),
                None => return Ok(None),
            }
        }
        Ok(Some(node))
    }

    /// The content of the regular file at `path`.
    pub fn file(&self, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        let node = self.node(tree, path)?.filter(Node::is_file);
        node.map(|node| self.read(&node.oid)).transpose()
    }

    /// The edit that makes `path` a file with `blob` in it, and keeps its executable bit.
    pub fn file_edit(&self, tree: &Oid, path: &str, blob: Oid) -> Result<Edit> {
        let old = self.node(tree, path)?.filter(Node::is_file);
        let mode = old.map_or(FILE, |node| node.mode);
        Ok((path.into(), Some(Node { mode, oid: blob })))
    }

    /// The edits that give `paths` what they hold in `tree`.
    pub fn edits_from(
        &self,
        tree: &Oid,
        paths: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<Edit>> {
        let edit = |path: &str| Ok((path.into(), self.node(tree, path)?));
        paths.into_iter().map(|path| edit(path.as_ref())).collect()
    }

    pub fn empty_tree(&self) -> Result<Oid> {
        self.write("tree", &[])
    }

    pub fn edit(&self, tree: &Oid, edits: &[Edit]) -> Result<Oid> {
        let edits = edits.iter().map(|(path, node)| (path.as_str(), node));
        match self.edit_folder(Some(tree), edits.collect())? {
            Some(tree) => Ok(tree),
            None => self.empty_tree(),
        }
    }

    /// Returns `None` for a folder that is left empty.
    fn edit_folder(
        &self,
        tree: Option<&Oid>,
        edits: Vec<(&str, &Option<Node>)>,
    ) -> Result<Option<Oid>> {
        let before = self.listing_or_empty(tree)?;
        let mut listing = Listing::clone(&before);
        let mut below: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (path, node) in edits {
            match (path.split_once('/'), node) {
                (Some((name, rest)), _) => below.entry(name).or_default().push((rest, node)),
                (None, Some(node)) => drop(listing.insert(path.into(), node.clone())),
                (None, None) => drop(listing.remove(path.as_bytes())),
            }
        }
        for (name, edits) in below {
            let folder = listing.get(name.as_bytes()).filter(|node| node.is_folder());
            match self.edit_folder(folder.map(|node| &node.oid), edits)? {
                Some(oid) => drop(listing.insert(name.into(), Node { mode: FOLDER, oid })),
                None if folder.is_some() => drop(listing.remove(name.as_bytes())),
                None => {}
            }
        }
        if listing.is_empty() {
            return Ok(None);
        }
        if listing == *before {
            return Ok(tree.cloned());
        }
        self.write_tree(listing).map(Some)
    }

    pub(super) fn listing_or_empty(&self, tree: Option<&Oid>) -> Result<Arc<Listing>> {
        tree.map_or_else(|| Ok(Arc::default()), |tree| self.listing(tree))
    }

    pub(super) fn write_tree(&self, listing: Listing) -> Result<Oid> {
        let tree = self.write("tree", &serialise(&listing)?)?;
        self.listings.keep(&tree, listing);
        Ok(tree)
    }
}

fn parse(mut bytes: &[u8], id_length: usize) -> Option<Listing> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let (label, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
        let (mode, name) = label.split_at(memchr::memchr(b' ', label)?);
        let node = Node {
            mode: u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?,
            oid: Oid::new(&HEXLOWER.encode(rest.get(1..=id_length)?)),
        };
        entries.push((name[1..].to_vec(), node));
        bytes = &rest[1 + id_length..];
    }
    Some(entries.into_iter().collect())
}

fn serialise(listing: &Listing) -> Result<Vec<u8>> {
    // Git sorts a folder as if its name ended with a slash.
    fn key<'a>((name, node): &(&'a Vec<u8>, &Node)) -> impl Iterator<Item = &'a u8> + use<'a> {
        name.iter().chain(node.is_folder().then_some(&b'/'))
    }
    let mut entries: Vec<_> = listing.iter().collect();
    entries.sort_by(|a, b| key(a).cmp(key(b)));
    let mut bytes = Vec::new();
    for (name, node) in entries {
        bytes.extend(format!("{:o} ", node.mode).bytes());
        bytes.extend(name);
        bytes.push(0);
        bytes.extend(HEXLOWER.decode(node.oid.as_str().as_bytes())?);
    }
    Ok(bytes)
}
