//! The files and variables that hold the user's credentials.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use super::{Machine, Repository, registries};
use crate::process::Env;

#[rustfmt::skip]
const IN_HOME: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".terraform.d", ".vault-token",
    ".git-credentials", ".git-credential-cache", ".netrc", ".pgpass", ".my.cnf", ".pypirc", ".env",
    ".gem/credentials", ".password-store", ".pki", ".mozilla", ".thunderbird", ".Xauthority",
    ".bash_history", ".zsh_history", ".python_history", ".psql_history", ".mysql_history",
    ".claude.json", ".gemini/gemini-credentials.json",
    ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
    ".qwen/oauth_creds.json", ".copilot/config.json", ".cache/huggingface/token",
    "Library/Keychains", "Library/Cookies", "Library/Safari", "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome", "Library/Application Support/Chromium",
    "Library/Application Support/Microsoft Edge", "Library/Application Support/BraveSoftware",
    "snap/firefox", "snap/chromium", ".var/app",
];

#[rustfmt::skip]
const IN_CONFIG: &[&str] = &[
    "gh", "hub", "glab-cli", "git/credentials", "gcloud", "op", "doctl", "rclone", "sops",
    "github-copilot", "cursor/auth.json", "containers/auth.json", "google-chrome", "chromium",
    "BraveSoftware", "microsoft-edge", "vivaldi", "opera", "mozilla", "ralph",
];

const IN_DATA: &[&str] = &["keyrings", "kwalletd", "opencode/auth.json", "ralph"];

/// What only root can read.
const IN_SYSTEM: &[&str] = &["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh"];

/// Variables that move credentials, each with the name of the file in it if it is a folder.
const MOVED: &[(&str, Option<&str>)] = &[
    ("AWS_SHARED_CREDENTIALS_FILE", None),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", None),
    ("DOCKER_CONFIG", None),
    ("GH_CONFIG_DIR", None),
    ("GNUPGHOME", None),
    ("GOOGLE_APPLICATION_CREDENTIALS", None),
    ("KUBECONFIG", None),
    ("NETRC", None),
    ("CLAUDE_CONFIG_DIR", Some(".credentials.json")),
    ("CLAUDE_SECURESTORAGE_CONFIG_DIR", Some(".credentials.json")),
    ("CODEX_HOME", Some("auth.json")),
];

/// What no job may read, beside the checkout's `.env` files. Most of these do not exist.
pub fn paths(machine: &Machine, repository: &Repository) -> Vec<PathBuf> {
    let mut paths = vec![
        machine.cache_dir().join("ralph"),
        repository.git_dir.clone(),
        // In a linked worktree, this file says which git directory, and so which hooks, to use.
        repository.checkout.join(".git"),
        repository.checkout.join(".ralph/audit.log"),
    ];
    for (folder, names) in [
        (machine.home.clone(), IN_HOME),
        (machine.config_dir(), IN_CONFIG),
        (machine.data_dir(), IN_DATA),
        (machine.cargo_home(), &["credentials", "credentials.toml"]),
    ] {
        paths.extend(names.iter().map(|name| folder.join(name)));
    }
    paths.extend(MOVED.iter().filter_map(|(variable, name)| {
        let path = PathBuf::from(machine.variable(variable)?);
        Some(name.map(|name| path.join(name)).unwrap_or(path))
    }));
    if rustix::process::geteuid().is_root() {
        paths.extend(IN_SYSTEM.iter().map(PathBuf::from));
    }
    paths.retain(|path| path.is_absolute() && !path.starts_with("/dev"));
    paths
}

#[rustfmt::skip]
const SECRET_WORDS: &[&str] = &[
    "AUTH", "AUTHORIZATION", "COOKIE", "CREDENTIAL", "CREDENTIALS", "CREDS", "DSN", "HEADERS", "JWT",
    "KEY", "PASS", "PAT", "SECRETS", "WEBHOOK",
];

/// Also as the end of a longer word, as in `PGPASSWORD`.
const SECRET_ENDINGS: &[&str] = &[
    "APIKEY",
    "ASKPASS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "SECRET",
    "TOKEN",
];

/// Ways to the user's agents and desktop.
#[rustfmt::skip]
const DESKTOP: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "DOCKER_HOST", "GPG_AGENT_INFO", "SSH_AGENT_PID",
    "SSH_AUTH_SOCK", "TMUX", "WAYLAND_DISPLAY", "XAUTHORITY",
];

/// Secrets with plain names.
#[rustfmt::skip]
const WITHHELD: &[&str] = &[
    "BW_SESSION", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_VALUE_*", "MYSQL_PWD",
    "OP_SESSION_*",
];

/// With these Ralph speaks for the user.
const RALPHS_OWN: &[&str] = &[
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "SLACK_WEBHOOK_URL",
];

/// Takes Ralph's own tokens, but for the `allowed` ones, from a job, whether or not it is confined.
pub fn without_own_tokens(allowed: &[String]) -> Env {
    let withheld = RALPHS_OWN.iter().filter(|name| !is_listed(name, allowed));
    withheld.map(|name| (name.into(), None)).collect()
}

static SECRET_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"://[^/@: ]*:[^/@ ]+@|PRIVATE KEY-----|^(gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|npm_|AKIA)[A-Za-z0-9_-]{16}";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether one of `patterns`, in which a final `*` stands for any ending, names the variable.
pub fn is_listed(name: &str, patterns: &[impl AsRef<str>]) -> bool {
    patterns.iter().map(AsRef::as_ref).any(|pattern| {
        let prefix = pattern.strip_suffix('*');
        prefix.map_or(name == pattern, |prefix| name.starts_with(prefix))
    })
}

pub fn leads_to_the_desktop(name: &str) -> bool {
    DESKTOP.contains(&name)
}

pub fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_secret_word = |word: &str| {
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    };
    // A mirror's URL may hold the password that installs need, and a task's title is only text.
    let is_needed = is_listed(&name, registries::VARIABLES) || name.starts_with("RALPH_TASK_");
    leads_to_the_desktop(&name)
        || is_listed(&name, WITHHELD)
        || name.split(['_', ':', '-']).any(is_secret_word)
        || !is_needed && SECRET_VALUE.is_match(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_settings() {
        let url = "postgres://app:hunter2@db/app";
        for name in [
            "GH_TOKEN",
            "PGPASSWORD",
            "SSH_AUTH_SOCK",
            "npm_config__auth",
        ] {
            assert!(is_secret(name, "x"), "{name}");
        }
        for name in ["PWD", "GIT_AUTHOR_NAME", "MAX_TOKENS", "TOX_PASSENV"] {
            assert!(!is_secret(name, "x"), "{name}");
        }
        assert!(is_secret("DATABASE_URL", url) && !is_secret("PIP_INDEX_URL", url));
        assert!(!is_secret("DATABASE_URL", "postgres://app@db:5432/app"));
    }
}
