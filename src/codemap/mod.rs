//! An index of where names are defined and used.
//!
//! Each blob is parsed once, and the results are kept in SQLite, so that memory does not grow with
//! the project. Moving the index to another tree costs only the difference.

mod guide;
mod index;
mod outline;
mod search;
mod words;

pub use guide::Guide;
pub use index::{Index, Pace};
pub use search::Place;

/// The skill that searches the index. Where it is disabled, briefs have no map either.
pub const SKILL: &str = "deep-codebase-navigator";
