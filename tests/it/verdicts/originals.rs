//! What the second run, with the base's checks, is given.

use std::os::unix::fs::symlink;

use super::stage::{honest, play, project};

#[test]
fn large_files_and_links_go_back_whole() {
    let world = project(&[
        (
            ".ralph/config.json",
            r#"{"verification": {"test": "sh tests/check.sh"}}"#,
        ),
        (
            "tests/check.sh",
            "test -s tests/large.bin && test -s tests/link\n",
        ),
        ("tests/large.bin", &"0123456789".repeat(300_000)),
    ]);
    symlink("large.bin", world.repo.join("tests/link")).unwrap();
    let change = "echo more >> tests/large.bin; ln -sf check.sh tests/link
        sed -i 's/$/ \\&\\& test -d tests/' tests/check.sh";
    play(&world, &[honest("data", change)], &[]);
}
