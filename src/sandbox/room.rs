//! An empty sandbox whose warden waits for a job.
//!
//! Building one takes longer than all else that Ralph does for a job. So one in which a job has
//! left no trace is kept, and otherwise, once two jobs have needed the same, the next is built ahead.

use std::collections::VecDeque;
use std::fs;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;

use super::bubblewrap::Mounts;
use super::warden;
use crate::process::{Env, Guarded, Program, lifeline};

/// How many layouts are remembered, each with at most one room.
const MOST_LAYOUTS: usize = 32;
/// For the warden to take its orders.
const START_LIMIT: Duration = Duration::from_secs(30);

/// All that a room is built from.
#[derive(Clone, PartialEq)]
pub struct Layout {
    /// Where the room's own folder goes.
    pub parent: PathBuf,
    pub warden: PathBuf,
    pub env: Env,
    /// Such a job needs a warden that has had no other, since its proxy may have one of the ports.
    pub has_ports: bool,
    /// `None` for a back end that the warden sets up by itself.
    pub mounts: Option<Mounts>,
}

pub struct Room {
    pub guard: Guarded,
    pub warden: UnixStream,
    pub folder: Folder,
}

/// A job's own folder.
pub struct Folder(PathBuf);

impl Folder {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn temp(&self) -> PathBuf {
        self.path().join("t")
    }

    /// For the stand-in of an engine's own folder.
    pub fn engine_home(&self) -> PathBuf {
        self.path().join("home")
    }

    pub fn proxy(&self) -> PathBuf {
        self.path().join("proxy")
    }

    pub fn writable(&self) -> [PathBuf; 2] {
        [self.temp(), self.engine_home()]
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = super::remove(&self.0);
    }
}

impl Room {
    /// Returns while the sandbox is still being built. A failure in that shows in the job's log.
    fn build(layout: &Layout, guard: Option<Guarded>) -> Result<Room> {
        let mut guard = guard.map_or_else(Guarded::new, Ok)?;
        let folder = Folder(TempDir::with_prefix_in("", &layout.parent)?.keep());
        folder.writable().iter().try_for_each(fs::create_dir)?;
        let mut argv = (layout.mounts.as_ref()).map_or_else(Vec::new, |it| it.command(&folder));
        argv.extend([layout.warden.clone().into(), warden::FLAG.into()]);
        let (warden, far_end) = UnixStream::pair()?;
        warden.set_write_timeout(Some(START_LIMIT))?;
        let program = Program::new(&argv, Path::new("/"), &layout.env, false)?;
        guard.start(program, layout.mounts.is_some(), Some(far_end.as_fd()));
        Ok(Room {
            guard,
            warden,
            folder,
        })
    }

    fn is_standing(&mut self) -> bool {
        self.guard.is_alive()
            && lifeline::readable(&[self.warden.as_fd()], Duration::ZERO)
                .is_ok_and(|it| it == [false])
    }
}

enum Ahead {
    Kept(Room),
    Building(JoinHandle<Option<Room>>),
}

impl Ahead {
    fn finished(self) -> Option<Room> {
        match self {
            Ahead::Kept(room) => Some(room),
            Ahead::Building(builder) => builder.join().ok().flatten(),
        }
    }
}

/// The layouts of recent jobs, oldest first, and the rooms built ahead.
#[derive(Default)]
pub struct Rooms(Mutex<VecDeque<(Layout, Option<Ahead>)>>);

impl Rooms {
    pub fn take(&self, layout: &Layout) -> Result<Room> {
        let ahead = (self.recent().iter_mut())
            .find(|(known, _)| known == layout)
            .and_then(|(_, ahead)| ahead.take());
        let room = ahead.and_then(Ahead::finished).take_if(Room::is_standing);
        room.map_or_else(|| Room::build(layout, None), Ok)
    }

    /// Takes back a room that is as good as new.
    pub fn keep(&self, layout: Layout, room: Room) {
        self.provide(layout, |_, _| Some(Ahead::Kept(room)));
    }

    /// Removes the folder of a job that has ended, and provides for the next one like it.
    pub fn release(&self, layout: Layout, used: Folder, guard: Option<Guarded>) {
        self.provide(layout, |layout, is_known| {
            let layout = is_known.then(|| layout.clone())?;
            let builder = thread::Builder::new().spawn(move || {
                let room = Room::build(&layout, guard).ok();
                drop(used);
                room
            });
            builder.ok().map(Ahead::Building)
        });
    }

    /// Calls `make` unless `layout` has a room, and tells it whether an earlier job had that layout.
    fn provide(&self, layout: Layout, make: impl FnOnce(&Layout, bool) -> Option<Ahead>) {
        let mut recent = self.recent();
        let place = recent.iter().position(|(known, _)| *known == layout);
        let ahead = match place.and_then(|place| recent.remove(place)) {
            Some((_, Some(ahead))) => Some(ahead),
            known => make(&layout, known.is_some()),
        };
        recent.push_back((layout, ahead));
        if recent.len() > MOST_LAYOUTS {
            let oldest = recent.pop_front();
            // Other jobs do not wait for its room to end.
            drop(recent);
            drop(oldest.and_then(|(_, ahead)| ahead?.finished()));
        }
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<(Layout, Option<Ahead>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Rooms {
    /// The rooms end side by side.
    fn drop(&mut self) {
        let recent = std::mem::take(&mut *self.recent()).into_iter();
        let rooms: Vec<_> = recent.filter_map(|(_, ahead)| ahead?.finished()).collect();
        rooms.iter().for_each(|room| room.guard.hang_up());
    }
}
