//! Decides whether a tree is good enough to land.

mod assess;
pub mod baseline;
mod commits;
pub mod excerpt;
mod folder;
mod gates;
pub mod integrity;
mod markers;
mod pages;
mod probe;
mod proof;
mod reach;
pub mod readers;
mod receipt;
mod runner;
mod security;
mod tampering;
mod unaffected;
pub mod visual;

pub use assess::{Assessment, Cleared, Subject, setup_error};
pub use commits::Claim;
pub use folder::FolderCheck;
pub use gates::{Policy, union};
pub use markers::{Conflicted, note_conflicts, unresolved};
pub use probe::{Probe, Ran};
pub use reach::Reach;
pub use receipt::{Evidence, Failure, Grade, Receipt, fenced, listed};
pub use runner::Verifier;
