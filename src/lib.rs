//! Ralph works through a task list with fresh coding agents and lands one verified commit per task.
//!
//! `docs/architecture.md` describes the modules and which may use which.

// Tests also have the dev-dependencies, most of which only `tests/it` uses.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod backlog;
pub mod cli;
pub mod codemap;
pub mod dashboard;
pub mod deploy;
pub mod engine;
pub mod git;
pub mod github;
pub mod http;
pub mod journal;
pub mod mcp;
pub mod notify;
pub mod path;
pub mod process;
pub mod project;
pub mod report;
pub mod run;
pub mod sandbox;
pub mod scaffold;
pub mod scan;
pub mod skills;
pub mod syntax;
pub mod team;
pub mod text;
pub mod verify;
pub mod workspace;
