//! What a release holds, and its scripts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::world::{Finished, World};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Licences that ask nothing of a program's users, and only a notice of whoever passes it on.
const PERMISSIVE: &[&str] = &[
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-3-Clause",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Zlib",
];

fn cargo_home() -> PathBuf {
    let usual = std::env::home_dir().unwrap().join(".cargo");
    std::env::var_os("CARGO_HOME").map_or(usual, PathBuf::from)
}

#[test]
fn every_dependency_has_a_permissive_licence() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1"]);
    let metadata = Finished::of(cargo.current_dir(ROOT)).exits(0).stdout;
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    for package in metadata["packages"].as_array().unwrap() {
        let licence = package["license"].as_str().unwrap_or_default();
        // Older crates write `MIT/Apache-2.0`.
        let terms = spdx::Expression::parse_mode(licence, spdx::ParseMode::LAX);
        let is_permissive =
            terms.is_ok_and(|it| it.evaluate(|term| PERMISSIVE.contains(&&*term.to_string())));
        assert!(is_permissive, "{} is under {licence:?}", package["name"]);
    }
}

#[test]
fn bash_completes_an_option() {
    let world = World::new();
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(ralph run --deta); COMP_CWORD=2; _ralph ralph --deta run; echo "${COMPREPLY[0]}""#;
    let mut bash = world.command("bash");
    bash.args(["-c", script, env!("CARGO_BIN_EXE_ralph")]);
    assert_eq!(Finished::of(&mut bash).exits(0).stdout, "--detach\n");
    for shell in ["zsh", "fish"] {
        let script = world.ralph(&["completions", shell]).exits(0);
        script.says("max-cost");
    }
    world.ralph(&["completions", "csh"]).exits(2).says("zsh");
}

#[test]
fn a_release_installs_only_with_its_checksum_and_uninstalls() {
    let world = World::new();
    let script = |name: &str, arguments: &[&str]| {
        let mut script = world.command(Path::new(ROOT).join("scripts").join(name));
        Finished::of(script.env("CARGO_HOME", cargo_home()).args(arguments))
    };
    // A debug build would take long to pack.
    let program = format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_ralph"));
    world.write("built", &program);
    let packed = script("package", &["built", "my release"]).exits(0);
    let archive = world.repo.join(packed.stdout.trim());
    let prefix = world.outside.join("home/.local");
    let install = || script("install.sh", &["--from", "my release"]);

    let good = fs::read(&archive).unwrap();
    fs::write(&archive, [&good[..], b"\0"].concat()).unwrap();
    install().exits(2).says("does not match its checksum");
    script("install.sh", &[]).exits(2).says("--from");
    script("install.sh", &["--from", "nowhere"])
        .exits(2)
        .says("cannot get");
    assert!(!prefix.exists());

    fs::write(&archive, good).unwrap();
    install().exits(0).says("is not on your PATH");
    install().exits(0);
    let version = Finished::of(world.command(prefix.join("bin/ralph")).arg("--version"));
    version.exits(0).says(env!("CARGO_PKG_VERSION"));
    let page = fs::read_to_string(prefix.join("share/man/man1/ralph-run.1")).unwrap();
    assert!(page.contains(r"\-\-max\-cost") && !page.contains("detached"));
    let notices = fs::read_to_string(prefix.join("share/ralph/THIRD-PARTY-NOTICES")).unwrap();
    // A NOTICE file, code that a crate carries, and a crate with no licence file.
    for text in [
        "Apache Software Foundation",
        "Unicode, Inc.",
        "\ntree-sitter-typescript ",
    ] {
        assert!(notices.contains(text), "no {text:?} in the notices");
    }
    assert!(!notices.contains("\nvt100 "), "only tests use vt100");

    let bystander = prefix.join("share/man/man1/ralph-other.1");
    fs::write(&bystander, "Another program's").unwrap();
    script("install.sh", &["--uninstall"]).exits(0);
    let entries = walkdir::WalkDir::new(&prefix).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let left: Vec<_> = files.map(walkdir::DirEntry::into_path).collect();
    assert_eq!(left, [bystander]);
}
