//! The commands that are refused with no config.

use super::shell::Command;
use super::wrappers::operands;
use crate::text::among;

/// The options that may come before a program's subcommand and take a value.
const VALUED: &str = "-C -c --git-dir --work-tree --namespace --config-env --prefix --registry \
    --filter -F -w --workspace --cwd --dir --manifest-path --config -Z --context -H --directory -R --repo";

#[rustfmt::skip]
const PUBLISHING: &[&str] = &[
    "npm publish", "npm unpublish", "pnpm publish", "yarn publish", "yarn npm publish", "bun publish",
    "lerna publish", "changeset publish", "deno publish", "jsr publish", "vsce publish",
    "cargo publish", "cargo yank", "twine upload", "uv publish", "poetry publish", "hatch publish",
    "flit publish", "pdm publish", "maturin publish", "gem push", "dotnet nuget push", "nuget push",
    "dart pub publish", "flutter pub publish", "docker push", "docker image push", "podman push",
    "helm push", "gh release create", "gh release upload", "mvn deploy", "mvnw deploy",
    "gradle publish", "gradlew publish",
];

#[rustfmt::skip]
const INSTALLING: &[(&str, &str)] = &[
    ("npm pnpm yarn bun deno", "install i ci add update up upgrade dlx"),
    ("pip pip3 pipx pipenv conda mamba gem bundle composer brew", "install download add update upgrade require"),
    ("uv poetry pdm", "add sync install update pip tool"), ("cargo", "add install fetch update"),
    ("go", "get install"), ("apt apt-get dnf yum apk", "install add upgrade"),
];

/// The program without folder or version, and its arguments from the subcommand on.
pub fn essence(command: &Command) -> Vec<&str> {
    let program = command.program();
    let mut arguments = command.arguments();
    arguments.retain(|word| program != "cargo" || !word.starts_with('+'));
    let name = program.split('@').next().unwrap_or(program);
    [&[name], operands(&arguments, VALUED)].concat()
}

/// Why `command` is refused, if it is.
pub fn objection(command: &Command) -> Option<&'static str> {
    let (words, arguments) = (essence(command), command.arguments());
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(word));
    let is_publishing = |phrase: &&str| {
        let phrase: Vec<_> = phrase.split(' ').collect();
        // Maven and Gradle take several goals.
        let has_goal = words[0] == phrase[0] && words.contains(&phrase[1]);
        words.starts_with(&phrase)
            || has_goal && ["mvn", "gra"].iter().any(|it| words[0].starts_with(it))
    };
    match words[..] {
        ["sudo" | "sudoedit" | "doas" | "su" | "pkexec", ..] => Some("changing user"),
        ["git", "push" | "send-pack", ..] | ["git", "subtree" | "lfs", "push", ..] => {
            Some("`git push`")
        }
        ["chmod", ..]
            if operands(&arguments, "")
                .iter()
                .take(1)
                .any(|it| opens_to_all(it)) =>
        {
            Some("`chmod 777`")
        }
        ["rm", ..] if arguments.iter().any(is_recursive) && arguments.iter().any(is_vital) => {
            Some("removing a system or home folder")
        }
        _ if PUBLISHING.iter().any(is_publishing) && !has(&["--dry-run", "--help"]) => {
            Some("publishing")
        }
        _ => None,
    }
}

pub fn installs_packages(command: &Command) -> bool {
    match essence(command)[..] {
        ["yarn"] => command.words.len() == 1,
        [_, "pip", "list" | "show" | "freeze", ..] => false,
        [program, verb, ..] => (INSTALLING.iter())
            .any(|(programs, verbs)| among(programs, program) && among(verbs, verb)),
        _ => false,
    }
}

fn opens_to_all(mode: &str) -> bool {
    let is_for_all = |(who, what): (&str, &str)| {
        (who.contains('a') || who.len() == 3) && "rwx".chars().all(|c| what.contains(c))
    };
    mode.ends_with("777") || mode.split_once(['+', '=']).is_some_and(is_for_all)
}

fn is_recursive(word: &&str) -> bool {
    match word.strip_prefix("--") {
        Some(long) => long.starts_with('r'),
        None => word.starts_with('-') && word.contains(['r', 'R']),
    }
}

/// The root, a folder directly in it, or the home folder.
fn is_vital(path: &&str) -> bool {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." | "*" => {}
            ".." if !names.is_empty() => drop(names.pop()),
            name => names.push(name),
        }
    }
    path.starts_with('/') && names.len() <= 1 || matches!(names[..], ["~" | "$HOME" | "${HOME}"])
}
