//! Long-lived git processes that answer one request after another: starting one costs more than
//! most of its work.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use super::command::{CANNOT_START, Git, TIME_LIMIT};
use super::{Repo, this_second};
use crate::process::lifeline;

/// Where git finds the files that Ralph has open. Only Linux has such a folder.
static OPEN_FILES: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| fs::canonicalize("/proc/self/fd").ok());

/// By their arguments. Each has a lock of its own, so that no read waits for a write to reach the disk.
#[derive(Default)]
pub struct Servers(Mutex<HashMap<String, Arc<Mutex<Option<Server>>>>>);

/// How to start a server.
#[derive(Clone, Copy)]
pub struct Service<'a> {
    pub arguments: &'a [&'a str],
    pub settings: &'a [&'a str],
    /// Git reads the clock only once, so such a server lasts for the second in which it started.
    pub records_the_time: bool,
}

impl<'a> Service<'a> {
    pub const fn of(arguments: &'a [&'a str]) -> Service<'a> {
        Service {
            arguments,
            settings: &[],
            records_the_time: false,
        }
    }
}

pub struct Server {
    name: String,
    child: Child,
    requests: ChildStdin,
    pub answers: BufReader<Answers>,
    errors: File,
    /// For content that git takes only from a file. It has no name, so no crash leaves a secret behind.
    spool: Option<File>,
    started: i64,
}

impl Repo {
    /// Lets `exchange` talk to the server for `service`. After an error, the next gets a new one.
    pub(super) fn ask<T>(
        &self,
        service: Service,
        exchange: impl FnOnce(&mut Server) -> Result<T>,
    ) -> Result<T> {
        let place = (self.servers.0.lock().expect("no thread panics"))
            .entry(service.arguments.join(" "))
            .or_default()
            .clone();
        let mut place = place.lock().expect("no thread panics");
        place.take_if(|it| service.records_the_time && it.started != this_second());
        let server = match &mut *place {
            Some(server) => server,
            none => {
                let git = self.without_index(service.settings, service.arguments);
                none.insert(Server::start(git, service.arguments[0])?)
            }
        };
        exchange(server).inspect_err(|_| *place = None)
    }
}

impl Server {
    fn start(git: Git, name: &str) -> Result<Server> {
        let (started, errors) = (this_second(), tempfile::tempfile()?);
        let mut child = git.serve(errors.try_clone()?)?;
        Ok(Server {
            name: name.into(),
            requests: child.stdin.take().context(CANNOT_START)?,
            answers: BufReader::new(Answers(child.stdout.take().context(CANNOT_START)?)),
            child,
            errors,
            spool: None,
            started,
        })
    }

    /// Sends `request`, and returns the first line of the answer without its ending.
    pub fn request(&mut self, request: &str) -> Result<String> {
        // If git has ended, reading tells why.
        let _ = self.requests.write_all(request.as_bytes());
        Ok(String::from_utf8_lossy(&self.line()?).trim_end().into())
    }

    /// As [`Server::request`], with the path of a file that holds `content`.
    pub fn request_file(&mut self, content: &[u8]) -> Result<String> {
        let Some(open_files) = &*OPEN_FILES else {
            let mut file = NamedTempFile::new()?;
            file.write_all(content)?;
            return self.request(&format!("{}\n", file.path().display()));
        };
        let spool = self.spool.take().map_or_else(tempfile::tempfile, Ok)?;
        let spool = self.spool.insert(spool);
        spool.write_all_at(content, 0)?;
        spool.set_len(content.len() as u64)?;
        let request = format!("{}/{}\n", open_files.display(), spool.as_raw_fd());
        self.request(&request)
    }

    /// The answer's next line, with its ending.
    pub fn line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        if self.answers.read_until(b'\n', &mut line)? > 0 {
            return Ok(line);
        }
        let mut errors = Vec::new();
        self.errors.rewind()?;
        self.errors.read_to_end(&mut errors)?;
        match String::from_utf8_lossy(&errors).trim_end() {
            "" => bail!(
                "git {} ended early\nhelp: see that the disk has room and that `git fsck` passes",
                self.name
            ),
            errors => bail!("git {} failed: {errors}", self.name),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Has a time limit: in a partial clone, an answer may have to come from the network.
pub struct Answers(ChildStdout);

impl Read for Answers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let asked = Instant::now();
        while let Some(left) = TIME_LIMIT.checked_sub(asked.elapsed()) {
            if lifeline::readable(&[self.0.as_fd()], left)? == [true] {
                return self.0.read(buffer);
            }
        }
        let limit = humantime::format_duration(TIME_LIMIT);
        let reason = format!("git gave no answer in {limit}");
        Err(io::Error::new(ErrorKind::TimedOut, reason))
    }
}
