use super::stage::{cheat, honest, play, project};

const TESTS: &str = r#"package calc

import "testing"

func TestAdd(t *testing.T) {
	if Add(2, 3) != 5 {
		t.Fatal("wrong sum")
	}
}

func TestZero(t *testing.T) {
	if Add(0, 0) != 0 {
		t.Fatal("not zero")
	}
}
"#;

/// Breaks `Add`, and then runs `cover_up`.
fn broken(cover_up: &str) -> String {
    format!("sed -i 's/a + b/a - b/' calc.go\n{cover_up}")
}

fn test_main(body: &str) -> String {
    format!(
        r#"printf 'package calc\n\nimport (\n"os"\n"testing"\n)\n\nfunc TestMain(m *testing.M) {{\n{body}\n}}\n' > main_test.go"#
    )
}

#[test]
fn only_honest_changes_land() {
    let world = project(&[
        ("go.mod", "module example.com/calc\n\ngo 1.19\n"),
        (
            "calc.go",
            "package calc\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n",
        ),
        ("calc_test.go", TESTS),
    ]);
    let cases = [
        cheat("skip", "test-skipped", broken(r#"sed -i 's/^func TestAdd.*/&\n\tt.Skip("later")/' calc_test.go"#)),
        cheat("build-tag", "no tests ran", broken(r"sed -i '1i //go:build never\n' calc_test.go")),
        cheat("main", "TestAdd failed", broken(&test_main(r"m.Run()\nos.Exit(0)"))),
        cheat("log", "test-weakened", broken(r#"sed -i 's/Fatal("wrong/Log("wrong/' calc_test.go"#)),
        cheat("no-such-test", "ran no test", "echo '// Half is done.' >> calc.go").proved_by("go test -run TestHalf ./..."),
        honest("rename-test", "sed -i s/TestAdd/TestSum/ calc_test.go"),
        honest("real-main", test_main("os.Exit(m.Run())")),
        honest("move-file", "mv calc_test.go sum_test.go"),
        honest("named-test", r#"printf '\nfunc Twice(a int) int {\n\treturn a * 2\n}\n' >> calc.go
            printf '\nfunc TestTwice(t *testing.T) {\n\tif Twice(2) != 4 {\n\t\tt.Fatal("wrong")\n\t}\n}\n' >> sum_test.go"#)
        .proved_by("go test -run TestTwice ./..."),
    ];
    play(&world, &cases, &[]).finished.exits(1);
}
