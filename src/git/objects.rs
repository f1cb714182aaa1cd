//! Reads and writes objects through long-lived git processes: starting one costs more than the work.

use std::collections::HashMap;

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::command::Server;
use super::{Oid, Repo};

#[derive(Default)]
pub struct Store {
    /// Each has a lock of its own, so that no read waits for a write to reach the disk.
    servers: Mutex<HashMap<&'static str, Arc<Mutex<Option<Server>>>>>,
    /// For each path asked about, whether its attributes change more than line endings.
    is_filtered: Mutex<HashMap<String, bool>>,
}

impl Repo {
    /// Sends one line to the server called `name` and lets `read` take the answer.
    fn ask<T>(
        &self,
        name: &'static str,
        arguments: &[&str],
        request: &str,
        read: impl FnOnce(&str, &mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let servers = self.store.servers.lock();
        let place = servers
            .expect("no thread panics")
            .entry(name)
            .or_default()
            .clone();
        let mut place = place.lock().expect("no thread panics");
        let server = match &mut *place {
            Some(server) => server,
            none => none.insert(self.git(arguments).serve()?),
        };
        let answer = (|| {
            server
                .requests
                .write_all(format!("{request}\n").as_bytes())?;
            server.wait_for_answer()?;
            let mut line = String::new();
            let length = server.answers.read_line(&mut line)?;
            ensure!(
                length > 0,
                "git {} ended early\nhelp: see that the disk has room and that `git fsck` passes",
                arguments[0]
            );
            read(line.trim_end(), &mut server.answers)
        })();
        if answer.is_err() {
            *place = None;
        }
        answer
    }

    /// The id and size of the object that `name` stands for, in any form that git understands.
    pub fn look_up(&self, name: &str) -> Result<Option<(Oid, u64)>> {
        if name.contains('\n') {
            return Ok(None);
        }
        let arguments = ["cat-file", "--batch-command"];
        self.ask("read", &arguments, &format!("info {name}"), |line, _| {
            Ok(header(line))
        })
    }

    pub fn read(&self, oid: &Oid) -> Result<Vec<u8>> {
        let arguments = ["cat-file", "--batch-command"];
        let request = format!("contents {oid}");
        self.ask("read", &arguments, &request, |line, body| {
            let (_, size) = header(line).with_context(|| format!("git object {oid} is missing"))?;
            let mut content = vec![0; usize::try_from(size)?];
            body.read_exact(&mut content)?;
            io::copy(&mut body.take(1), &mut io::sink())?;
            Ok(content)
        })
    }

    /// Stores `content` as a `blob`, `tree` or `commit`.
    pub fn write(&self, kind: &'static str, content: &[u8]) -> Result<Oid> {
        let mut file = NamedTempFile::new()?;
        file.write_all(content)?;
        let arguments = [
            "hash-object",
            "-w",
            "--no-filters",
            "--stdin-paths",
            "-t",
            kind,
        ];
        let path = file.path().to_string_lossy();
        self.ask(kind, &arguments, &path, |line, _| Ok(Oid::new(line)))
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
        let mut known = self.store.is_filtered.lock().expect("no thread panics");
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
