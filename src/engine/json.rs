//! Reads JSON that an agent may have written.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use serde_json::Value;

pub const SIZE_LIMIT: usize = 4_000_000;

/// The start of a regular file. Opening does not block, in case the path is a named pipe.
pub fn read_text(path: &Path) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut bytes = Vec::new();
    file.take(SIZE_LIMIT as u64).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Null if the file is missing or broken.
pub fn read(path: &Path) -> Value {
    read_text(path)
        .and_then(|text| parse(&text))
        .unwrap_or_default()
}

/// Allows comments and trailing commas.
pub fn parse(text: &str) -> Option<Value> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()
}
