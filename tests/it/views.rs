//! What people see: the demo, the display of a run, the logs and the report.

mod demo;
pub mod display;
mod logs;
mod report;
