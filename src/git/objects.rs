//! Reads and writes objects.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::servers::Service;
use super::{Oid, Repo, UNCOMPRESSED};

const READER: Service = Service::of(&["cat-file", "--batch-command"]);

/// For each path asked about, whether its attributes change more than line endings.
#[derive(Default)]
pub struct Filtered(Mutex<HashMap<String, bool>>);

impl Repo {
    /// The id and size of the object that `name` stands for, in any form that git understands.
    pub fn look_up(&self, name: &str) -> Result<Option<(Oid, u64)>> {
        if name.contains('\n') {
            return Ok(None);
        }
        self.ask(READER, |git| {
            Ok(header(&git.request(&format!("info {name}\n"))?))
        })
    }

    pub fn read(&self, oid: &Oid) -> Result<Vec<u8>> {
        self.ask(READER, |git| {
            let (_, size) = header(&git.request(&format!("contents {oid}\n"))?)
                .with_context(|| format!("git object {oid} is missing"))?;
            let mut content = vec![0; usize::try_from(size)?];
            git.answers.read_exact(&mut content)?;
            git.line().map(|_| content)
        })
    }

    /// Stores `content` as a `blob`, `tree` or `commit`.
    pub fn write(&self, kind: &str, content: &[u8]) -> Result<Oid> {
        let arguments = [
            "hash-object",
            "-w",
            "--no-filters",
            "--stdin-paths",
            "-t",
            kind,
        ];
        let service = Service {
            settings: if kind == "tree" { &[UNCOMPRESSED] } else { &[] },
            ..Service::of(&arguments)
        };
        self.ask(service, |git| Ok(Oid::new(&git.request_file(content)?)))
    }

    /// Stores `content` as `git add` would for a file at `path`, with line endings converted.
    pub fn write_file(&self, path: &str, content: Vec<u8>) -> Result<Oid> {
        if !content.contains(&b'\r') && !self.is_filtered(path)? {
            return self.write("blob", &content);
        }
        let git = self.git(&["hash-object", "-w", "--stdin", "--path", path]);
        Ok(Oid::new(&git.input(content).text()?))
    }

    fn is_filtered(&self, path: &str) -> Result<bool> {
        let mut known = self.filtered.0.lock().expect("no thread panics");
        if let Some(&answer) = known.get(path) {
            return Ok(answer);
        }
        let output = self
            .git(&[
                "check-attr",
                "-z",
                "filter",
                "ident",
                "working-tree-encoding",
            ])
            .args(["--", &format!("./{path}")])
            .bytes()?;
        // Each answer is a path, an attribute and its value.
        let mut values = output.split(|&byte| byte == 0).skip(2).step_by(3);
        let answer = values.any(|value| value != b"unspecified");
        known.insert(path.into(), answer);
        Ok(answer)
    }
}

/// Reads "oid kind size". Anything else says that the object is missing.
fn header(line: &str) -> Option<(Oid, u64)> {
    let size = line.rsplit(' ').next()?.parse().ok()?;
    Some((Oid::new(line.split(' ').next()?), size))
}
