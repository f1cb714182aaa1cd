//! Task lists: finding, reading, validating and ticking them.
