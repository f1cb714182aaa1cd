//! The coding agents that Ralph drives.
