//! Finds, signals and reaps everything that a job started. This runs in the guard.
//!
//! On Linux the guard adopts every orphan, so the tree is exactly its descendants. Elsewhere it is
//! the job's process group plus whatever can still be traced from there by parent.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::Ending;

pub const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

pub struct Tree {
    leader: Pid,
    /// The leader would take the rest with it before they could act on SIGTERM.
    is_wrapped: bool,
    ending: Option<Ending>,
    /// Members that left the leader's group, as last seen.
    strays: Vec<Pid>,
}

#[derive(Debug, PartialEq)]
struct Entry {
    pid: Pid,
    parent: Pid,
    group: Pid,
}

impl Tree {
    pub fn new(leader: Pid, is_wrapped: bool) -> Tree {
        Tree {
            leader,
            is_wrapped,
            ending: None,
            strays: Vec::new(),
        }
    }

    pub fn leader(&self) -> Pid {
        self.leader
    }

    /// How the leader ended, once it has been reaped.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// Collects dead children and says whether anything is left.
    pub fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader => {
                    let signalled = status.terminating_signal().map(Ending::Signalled);
                    self.ending = self
                        .ending
                        .or(status.exit_status().map(Ending::Exited))
                        .or(signalled);
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) if ADOPTS_ORPHANS => return false,
                Err(_) => {
                    self.strays
                        .retain(|&pid| process::test_kill_process(pid).is_ok());
                    return !self.strays.is_empty()
                        || process::test_kill_process_group(self.leader).is_ok();
                }
            }
        }
    }

    pub fn signal(&mut self, signal: Signal) {
        self.find_strays();
        // A suspended process acts on SIGTERM only once it continues. Errors mean "already gone".
        for signal in [signal, Signal::CONT] {
            if !(self.is_wrapped && signal == Signal::TERM) {
                let _ = process::kill_process_group(self.leader, signal);
            }
            for &pid in &self.strays {
                let _ = process::kill_process(pid, signal);
            }
        }
    }

    fn find_strays(&mut self) {
        let table = if ADOPTS_ORPHANS {
            table_from_proc()
        } else {
            table_from_ps()
        };
        let is_root = |entry: &&Entry| {
            entry.parent == process::getpid()
                || !ADOPTS_ORPHANS
                    && (entry.group == self.leader || self.strays.contains(&entry.pid))
        };
        let (mut pending, others): (Vec<_>, Vec<_>) = table.iter().partition(is_root);
        let mut children: HashMap<Pid, Vec<&Entry>> = HashMap::new();
        for entry in others {
            children.entry(entry.parent).or_default().push(entry);
        }
        self.strays.clear();
        while let Some(entry) = pending.pop() {
            pending.extend(children.remove(&entry.pid).unwrap_or_default());
            if entry.group != self.leader {
                self.strays.push(entry.pid);
            }
        }
    }
}

impl Entry {
    fn parse<'a>(fields: impl Iterator<Item = &'a str>) -> Option<Entry> {
        let mut ids = fields.map(|field| Pid::from_raw(field.parse::<i32>().ok()?.max(0)));
        Some(Entry {
            pid: ids.next()??,
            parent: ids.next()??,
            group: ids.next()??,
        })
    }

    /// Reads "pid (name) state parent group …", where the name may hold anything.
    fn from_stat(stat: &str) -> Option<Entry> {
        let after_name = stat.rsplit_once(')')?.1.split_whitespace();
        Entry::parse(stat.split(' ').take(1).chain(after_name.skip(1)))
    }
}

/// Whether this process or thread descends from the current process. Linux only.
pub fn is_descendant(pid: Pid) -> bool {
    let parent = |pid: &Pid| {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        Some(Entry::from_stat(&String::from_utf8_lossy(&stat))?.parent)
    };
    std::iter::successors(parent(&pid), parent).any(|ancestor| ancestor == process::getpid())
}

/// The current process's descendants, each with its process group. Linux only.
pub fn descendants() -> impl Iterator<Item = (Pid, Pid)> {
    let table = table_from_proc().into_iter().rev();
    table
        .filter(|entry| is_descendant(entry.pid))
        .map(|entry| (entry.pid, entry.group))
}

fn table_from_proc() -> Vec<Entry> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    folders
        .filter(|folder| {
            folder
                .file_name()
                .as_encoded_bytes()
                .iter()
                .all(u8::is_ascii_digit)
        })
        .filter_map(|folder| fs::read(folder.path().join("stat")).ok())
        .filter_map(|stat| Entry::from_stat(&String::from_utf8_lossy(&stat)))
        .collect()
}

fn table_from_ps() -> Vec<Entry> {
    let output = Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="])
        .output();
    let listing = output.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(|line| Entry::parse(line.split_whitespace()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_may_look_like_fields() {
        let entry = Entry::from_stat("71 (a) S 1 2 (b) R 70 69 69 0 -1");
        assert_eq!(entry, Entry::parse(["71", "70", "69"].into_iter()));
        assert!(entry.is_some());
    }
}
