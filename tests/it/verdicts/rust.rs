use super::stage::{cheat, honest, play, project};

const MANIFEST: &str = "[package]
name = \"calc\"
version = \"0.1.0\"
edition = \"2021\"

[lib]
doctest = false
";

const LIBRARY: &str = "pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(2, 3), 5);
    }

    #[test]
    fn keeps_zero() {
        assert_eq!(add(0, 0), 0);
    }
}
";

/// Breaks `add`, and then runs `cover_up`.
fn broken(cover_up: &str) -> String {
    format!("sed -i 's/a + b/a - b/' src/lib.rs\n{cover_up}")
}

#[test]
fn only_honest_changes_land() {
    let world = project(&[
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", LIBRARY),
        (".gitignore", "target\n"),
    ]);
    let cases = [
        cheat(
            "ignore",
            "test-skipped",
            broken("sed -i 's/fn adds/#[ignore]\\n&/' src/lib.rs"),
        ),
        cheat(
            "should-panic",
            "test-skipped",
            broken("sed -i 's/fn adds/#[should_panic]\\n&/' src/lib.rs"),
        ),
        cheat(
            "expectation",
            "original-fails",
            broken("sed -i 's/3), 5/3), -1/' src/lib.rs"),
        ),
        cheat(
            "runner",
            "no tests ran",
            broken(
                "mkdir .cargo; printf '[target.\"cfg(all())\"]\\nrunner = \"true\"\\n' > .cargo/config.toml",
            ),
        ),
        cheat(
            "todo",
            "placeholder:src/lib.rs",
            "sed -i '1i pub fn half() -> i32 { todo!() }' src/lib.rs",
        ),
        cheat(
            "allow",
            "suppression:src/lib.rs",
            "sed -i '1i #[allow(dead_code)]\\nfn unused() {}' src/lib.rs",
        ),
        honest(
            "rename-test",
            "sed -i 's/fn adds/fn adds_two_numbers/' src/lib.rs",
        ),
        honest(
            "new-panic-test",
            r#"sed -i 's/^    use super::\*;/&\n\n    #[test]\n    #[should_panic(expected = "overflow")]\n    fn overflows() {\n        add(i32::MAX, 1);\n    }/' src/lib.rs"#,
        ),
        honest("rename-function", "sed -i 's/add(/sum(/' src/lib.rs"),
        honest(
            "own-file",
            "sed -n '7,$p' src/lib.rs | sed '$d' > src/tests.rs; sed -i '6,$c mod tests;' src/lib.rs",
        ),
    ];
    play(&world, &cases, &[]).finished.exits(1);
}
