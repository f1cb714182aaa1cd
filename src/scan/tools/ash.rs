//! AWS's Automated Security Helper, version 3.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::tool::{Call, Files, Find, Tool, paths};
use crate::project::ScanConfig;
use crate::scan::Finding;

pub struct Ash;

impl Tool for Ash {
    fn name(&self) -> &str {
        "ash"
    }

    /// `ash` is also the name of a shell, and that one is no script.
    fn locate(&self, find: Find) -> Option<PathBuf> {
        find("ash").filter(|path| {
            let mut start = [0; 2];
            let read = |mut file| std::io::Read::read_exact(&mut file, &mut start);
            std::fs::File::open(path).and_then(read).is_ok() && start == *b"#!"
        })
    }

    fn concerns(&self, path: &str, _: &dyn Fn() -> String) -> bool {
        // Its settings have many names, and none of the attempt's may reach it.
        !path.split('/').any(|part| part.starts_with(".ash"))
            && !super::custom::is_scanner_setting(path)
    }

    fn settings(&self, _: &ScanConfig, _: &Files) -> Vec<String> {
        paths(super::custom::KNOWN_SETTINGS)
    }

    fn command(&self, call: &Call) -> Result<String> {
        Ok(format!(
            "{} --mode local --source-dir . --output-dir .ash/ash_output --no-progress >&2\n\
             code=$?; cat .ash/ash_output/reports/ash.sarif; exit $code",
            call.program
        ))
    }

    /// 1 means that the scan is incomplete.
    fn exit_codes(&self) -> &[i32] {
        &[0, 2]
    }

    fn read(&self, report: &Value, call: &Call, root: &Path) -> Result<Vec<Finding>> {
        super::sarif::read(report, call, root)
    }
}
