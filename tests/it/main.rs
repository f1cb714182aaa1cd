//! One test binary, because linking dominates the edit-test cycle.

mod backlog;
mod dashboard;
mod docs;
mod engine;
mod fuzz;
mod git;
mod install;
mod layers;
mod mcp;
mod planning;
mod policy;
mod process;
mod project;
mod readers;
mod run;
mod sandbox;
mod scaffold;
mod scan;
mod skills;
mod slots;
mod support;
mod team;
mod verdicts;
mod views;
mod visual;
