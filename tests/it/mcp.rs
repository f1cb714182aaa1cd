mod clients;
mod plugin;
mod tools;

use std::ffi::OsString;
use std::path::Path;

/// The pinned tools' `PATH`, with the `ralph` under test first.
fn path_with_ralph() -> OsString {
    let folder = Path::new(env!("CARGO_BIN_EXE_ralph")).parent().unwrap();
    let rest = crate::support::tools::path();
    std::env::join_paths(
        [folder.into()]
            .into_iter()
            .chain(std::env::split_paths(&rest)),
    )
    .unwrap()
}
