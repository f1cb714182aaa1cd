//! `ralph init`, `ralph fix` and `ralph prd`.

mod fix;
mod init;
mod prd;
mod writing;
