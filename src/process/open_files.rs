//! The limit on open files. Ralph needs some 15 for each agent, and a macOS shell allows 256.

use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// macOS refuses more, whatever its hard limit says.
const ENOUGH: u64 = 10_240;

/// Raises this process's limit, once, and returns the one that it had before.
pub fn raise_limit() -> u64 {
    static USERS: LazyLock<u64> = LazyLock::new(|| {
        let limit = getrlimit(Resource::Nofile);
        let users = limit.current.unwrap_or(u64::MAX);
        set_limit(users.max(limit.maximum.map_or(ENOUGH, |most| most.min(ENOUGH))));
        users
    });
    *USERS
}

pub fn set_limit(files: u64) {
    let limit = Rlimit {
        current: Some(files),
        ..getrlimit(Resource::Nofile)
    };
    // The old one stays, and may well do.
    let _ = setrlimit(Resource::Nofile, limit);
}
