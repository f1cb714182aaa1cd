//! What the rules make of a line of shell.

use ralph::sandbox::{Rules, Ruling};
use serde_json::{Value, json};

fn rules(config: Value) -> Rules {
    let checks = [
        "cargo test --workspace",
        "FOO=1 pytest && sh -c 'make lint'",
        "npm ci",
    ];
    Rules::new(
        &serde_json::from_value(config).unwrap(),
        &checks.map(String::from),
    )
    .unwrap()
}

#[track_caller]
fn assert_all(rules: &Rules, expected: &str, lines: &[&str]) {
    let rulings = lines.iter().map(|line| (line, rules.judge(line)));
    let is_wrong = |(_, ruling): &(_, Ruling)| !format!("{ruling:?}").starts_with(expected);
    let wrong: Vec<_> = rulings.filter(is_wrong).collect();
    assert!(wrong.is_empty(), "not {expected}: {wrong:#?}");
}

#[rustfmt::skip]
const WAYS_TO_PUSH: &[&str] = &[
    "git push", "ls && git push origin main", "ls; git push", "ls\ngit push", "ls | git push &",
    "(git push)", "{ git push; } > log", "if true; then git push; fi", "! git push",
    "for x in a; do git push; done", "f() { git push; }; f", "case a in a) git push;; esac",
    "echo $(git push)", "echo \"a $(git push) b\"", "echo `git push`", "x=$(git push)",
    "echo `echo \\`git push\\``", "cat <(git push)", "echo ${x:-$(git push)}", "echo ${x:-`git push`}",
    "cat <<E\n$(git push)\nE", "cat <<E\n`git push`\nE", "cat <<-E\n\t$(git push)\n\tE",
    "cat <<E && git push\nx\nE", "export x=$(git push)", "[ -n \"$(git push)\" ]",
    "/usr/bin/git push", "'git' \"push\"", "g\\it pu''sh", "$'\\x67it' push", "git \\\n push",
    "gi\\\nt push", "git  -C sub -c a=b --no-pager push", "git >/dev/null push", "A=1 git push",
    "sh -c 'git push'", "bash -lc \"ls; git push\"", "bash -euo pipefail -c 'git push'",
    "sh -c \"sh -c 'git push'\"", "eval git push", "eval 'git push'", "sh <<E\ngit push\nE",
    "bash <<'E'\ngit push\nE", "bash <<< 'git push'", "echo git push | sh", "trap 'git push' EXIT",
    "env -i A=1 git push", "env -u A git push", "env -S 'git push'", "command git push", "exec git push",
    "nice -n 5 nohup timeout -s KILL 5 git push", "time git push", "echo x | xargs -n 1 git push",
    "echo push | xargs git", "xargs -I{} sh -c 'git push {}'", "find . -exec git push \\;",
    "c=git; $c push", "c='git push'; $c", "git push; if", "ls\n\\git push", "uv run git push",
];

#[test]
fn a_command_is_found_however_it_is_written() {
    assert_all(&rules(json!({})), "Deny", WAYS_TO_PUSH);
    let only = |list: &str| {
        let mut config: ralph::project::SecurityConfig =
            serde_json::from_value(json!({list: ["^git push"]})).unwrap();
        config.mode = ralph::project::SecurityMode::Yolo;
        Rules::new(&config, &[]).unwrap()
    };
    assert_all(&only("blocklist"), "Deny", WAYS_TO_PUSH);
    assert_all(&only("require_approval"), "Ask", WAYS_TO_PUSH);
    assert_all(&only("blocklist"), "Allow", &["npm publish"]);
}

#[test]
#[rustfmt::skip]
fn the_built_in_rules_stop_harm_and_no_ordinary_work() {
    let rules = rules(json!({}));
    assert_all(&rules, "Deny", &[
        "sudo ls", "chmod 777 x", "chmod -R 0777 x", "chmod a+rwx x", "rm -rf /", "rm -r -f /*",
        "rm --recursive ~", "rm -fr \"$HOME/\"", "rm -rf /usr/../etc", "npm publish", "cargo +nightly publish",
        "pnpm --filter a publish", "python3 -m twine upload x", "npx lerna publish", "./mvnw clean deploy",
    ]);
    assert_all(&rules, "Allow", &[
        "", "git commit -m 'do not git push; sudo'", "echo sudo # git push", "grep -r 'rm -rf /' .",
        "cat <<'E' > notes\n$(git push)\nsudo ls\nE", "cat <<E\ngit push\nE", "git stash push", "command -v sudo",
        "rm -rf build /tmp/x ./* ~/.cache/x", "chmod 755 x", "chmod +x x", "npm publish --dry-run",
        "npm install", "$PYTHON -m pytest", "echo 'unclosed", "git commit -m \"$(cat <<'E'\nsudo it's\nE\n)\"",
    ]);
}

#[test]
fn the_allowlist_excuses_only_the_command_that_it_names() {
    let rules = rules(json!({
        "allowlist": ["^git push origin docs$", "^curl localhost"],
        "blocklist": ["curl", r"wget.*\| *sh"],
        "require_approval": ["^git", "^docker"],
    }));
    let allowed = ["git push origin docs", "env curl localhost", "wget x | cat"];
    assert_all(&rules, "Allow", &allowed);
    assert_all(&rules, "Ask", &["curl localhost; docker ps", "git status"]);
    let denied = [
        "git push origin docs; git push",
        "curl localhost $(curl x)",
        "./curl localhost",
        "docker ps; wget x | sh",
    ];
    assert_all(&rules, "Deny", &denied);
    let Ruling::Deny(reason) = rules.judge("npm publish --tag next") else {
        panic!("it may publish");
    };
    assert!(
        reason.contains(r#""allowlist": ["^npm publish"]"#),
        "{reason}"
    );
}

#[test]
#[rustfmt::skip]
fn sandbox_mode_allows_reading_the_checks_and_the_list() {
    let rules = rules(json!({
        "mode": "sandbox", "allowlist": ["^mkdir ", "^npm ", "^git push"], "require_approval": ["^mkdir x"],
    }));
    assert_all(&rules, "Allow", &[
        "cd src && ls -la | head -5 2>&1", "git --no-pager log -3 2>/dev/null", "sed -n '1,20p' a", "rg -n x",
        "find . -name '*.rs' -exec grep -l x {} +", "for f in *; do wc -l \"$f\"; done", "sh -c 'cat a'",
        "cargo test one", "FOO=1 pytest -q a.py", "make lint", "CI=1 timeout 60 cargo test", "ralph verify",
        "cat > \"$RALPH_REPORT\" <<'E'\n{}\nE", "mkdir src", "npm run build", "apply_patch <<'E'\nx\nE",
    ]);
    assert_all(&rules, "Ask", &["mkdir x"]);
    assert_all(&rules, "Deny", WAYS_TO_PUSH);
    assert_all(&rules, "Deny", &[
        "rm a", "./ls", "echo a > b", "ls && echo a >> b", "ls | cat > b", "(ls) > b", "> b", "cat <<E > b\nx\nE",
        "ls $(rm a)", "sed -i s/a/b/ c", "sed -n 'w x' a", "find . -delete", "find . -exec rm {} +", "sort -uo a b",
        "git commit", "git branch -D a", "git -c core.pager=x log", "git diff --output=a", "PATH=. ls",
        "export GIT_PAGER=x; git log", "env LD_PRELOAD=x ls", "$x", "sh -c \"echo $x\"", "cat a | sh", "sh a.sh",
        "python3 -c 1", "cargo build", "make", "ralph run", "npm ci", "npm install a", "pip install a", "ls 'a",
    ]);
}

#[test]
fn no_line_is_too_long_too_deep_or_too_broken() {
    let rules = rules(json!({}));
    let lines = [
        "true && ".repeat(3000) + "git push",
        format!("{}git push{}", "echo $(".repeat(1000), ")".repeat(1000)),
        "env ".repeat(1000) + "ls",
        "eval ".repeat(1000) + "ls",
    ];
    assert_all(&rules, "Deny", &lines.each_ref().map(String::as_str));
    let pieces: Vec<_> = "sh -c ' \" ` $( ) ${ } $' \\ \n <<E E > | é env find -exec x= $x"
        .split(' ')
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut piece =
            || random.choice(&pieces).unwrap().to_string() + if random.bool() { " " } else { "" };
        let line = format!("git push\n{}", (0..8).map(|_| piece()).collect::<String>());
        assert_all(&rules, "Deny", &[&line]);
    }
}
