//! Finds the file of a Rust test, which runners name only by binary and module.

use super::files::{Dir, Files, Tree};

/// The crates in a folder, and one or two levels below it.
pub struct Crates<'a> {
    files: &'a dyn Files,
    /// Each crate's name as binaries spell it, and its folder.
    folders: Vec<(String, String)>,
}

impl<'a> Crates<'a> {
    pub fn in_dir(files: &'a dyn Files, dir: &str) -> Crates<'a> {
        let tree = Tree::new(files);
        let top = tree.dir(dir);
        let children: Vec<Dir> = top.children().collect();
        let below = children.iter().flat_map(Dir::children);
        let dirs = [top.clone()]
            .into_iter()
            .chain(children.clone())
            .chain(below);
        let named = |dir: Dir| {
            let manifest: toml::Table = dir.text(dir.first("Cargo.toml")?).parse().ok()?;
            let name = |table| manifest.get(table)?.get("name")?.as_str();
            Some((name("lib").or(name("package"))?.replace('-', "_"), dir.path))
        };
        let folders = dirs.filter_map(named).collect();
        Crates { files, folders }
    }

    /// The file of the test `path`, such as `cart::tests::adds`, in the test binary `binary`.
    pub fn file_of(&self, binary: &str, path: &str) -> Option<String> {
        let tree = Tree::new(self.files);
        let name = binary.trim_end_matches("(bin)").replace('-', "_");
        let Some((_, folder)) = self.folders.iter().find(|(it, _)| *it == name) else {
            let file = format!("tests/{}.rs", binary.rsplit("::").next()?);
            let dirs = self.folders.iter().map(|(_, folder)| tree.dir(folder));
            let found: Vec<_> = dirs.flat_map(|dir| dir.existing(&file)).collect();
            return found.first().filter(|_| found.len() == 1).cloned();
        };
        let source = tree.dir(folder).child("src")?;
        let root = if binary.ends_with("(bin)") {
            "main.rs"
        } else {
            "lib.rs"
        };
        let modules = path
            .rmatch_indices("::")
            .map(|(end, _)| path[..end].replace("::", "/"));
        let mut candidates = modules
            .flat_map(|module| [format!("{module}.rs"), format!("{module}/mod.rs")])
            .chain([root.to_owned()]);
        candidates
            .find(|file| source.has(file))
            .map(|file| source.join(&file))
    }
}
