//! Who listens on a TCP port, from Linux's tables.

use std::fs::File;
use std::io::{BufRead, BufReader};

const LISTENING: &str = "0A";

/// The inodes of the sockets that listen on `port` in this network namespace.
pub fn on_port(port: u16) -> Vec<u64> {
    let suffix = format!(":{port:04X}");
    let mut inodes = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(File::open)
        .into_iter()
        .flatten()
    {
        for line in BufReader::new(table).lines().map_while(Result::ok).skip(1) {
            let fields: Vec<_> = line.split_whitespace().collect();
            // Listeners come first.
            let [_, address, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else {
                break;
            };
            if address.ends_with(&suffix) {
                inodes.extend(inode.parse::<u64>());
            }
        }
    }
    inodes
}
