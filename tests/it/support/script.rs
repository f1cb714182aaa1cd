//! Shell scripts that stand in for programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub fn write_script(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
