//! The public package registries, and the mirrors that the user's own settings name.
//!
//! Files in the repository are not read: a stranger or an agent may have written them.

use std::fs;
use std::path::PathBuf;

use super::{Machine, secrets};
use crate::project::HostPattern;

#[rustfmt::skip]
const PUBLIC: &[&str] = &[
    "registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io",
    "pypi.org", "files.pythonhosted.org",
    "crates.io", "index.crates.io", "static.crates.io",
    "proxy.golang.org", "sum.golang.org",
    "repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org",
    "plugins-artifacts.gradle.org", "services.gradle.org",
    "rubygems.org", "index.rubygems.org", "pub.dev", "api.nuget.org", "repo.packagist.org",
];

/// The variables that name mirrors, in upper case.
#[rustfmt::skip]
pub const VARIABLES: &[&str] = &[
    "NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY",
    "BUN_CONFIG_REGISTRY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "UV_INDEX",
    "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "CARGO_REGISTRIES_*",
    "GOPROXY", "GOSUMDB", "PUB_HOSTED_URL",
];

pub fn all(machine: &Machine) -> Vec<HostPattern> {
    let mut hosts: Vec<_> = PUBLIC.iter().filter_map(|it| it.parse().ok()).collect();
    for (name, value) in &machine.variables {
        if secrets::is_listed(&name.to_string_lossy().to_uppercase(), VARIABLES) {
            hosts.extend(hosts_in(&value.to_string_lossy()));
        }
    }
    for path in settings_files(machine) {
        hosts.extend(hosts_in(&fs::read_to_string(path).unwrap_or_default()));
    }
    hosts
}

fn settings_files(machine: &Machine) -> Vec<PathBuf> {
    let (home, config) = (&machine.home, machine.config_dir());
    let named = [
        "NPM_CONFIG_USERCONFIG",
        "npm_config_userconfig",
        "NPM_CONFIG_GLOBALCONFIG",
        "PIP_CONFIG_FILE",
        "UV_CONFIG_FILE",
        "GOENV",
    ];
    let mut files: Vec<PathBuf> = (named.iter())
        .filter_map(|name| Some(machine.variable(name)?.into()))
        .collect();
    #[rustfmt::skip]
    files.extend([
        ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".pip/pip.conf",
        "Library/Application Support/pip/pip.conf", "Library/Application Support/go/env",
        "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/etc/pip.conf",
        "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/.cargo/config.toml",
    ].map(|name| home.join(name)));
    files.extend(["pip/pip.conf", "uv/uv.toml", "go/env", "pnpm/rc"].map(|name| config.join(name)));
    files.extend(["config.toml", "config"].map(|name| machine.cargo_home().join(name)));
    files
}

/// The lines of a settings file, without indents and comments.
fn settings(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(str::trim_start);
    lines
        .filter(|line| !line.starts_with(['#', ';']))
        .filter_map(|line| line.split(" #").next())
}

/// The hosts of all URLs. These formats have URLs only for mirrors and proxies.
fn hosts_in(text: &str) -> Vec<HostPattern> {
    settings(text)
        // Through the user's proxy, a job could reach any host.
        .filter(|line| !names_a_proxy(line))
        .flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"',|".contains(c)))
        .filter(|word| word.contains("http://") || word.contains("https://"))
        .filter_map(HostPattern::of_url)
        .collect()
}

fn names_a_proxy(line: &str) -> bool {
    let key = line.split(['=', ' ', ':']).next().unwrap_or_default();
    key.to_lowercase().ends_with("proxy") && key != "GOPROXY"
}

/// The proxy that the user has set for a package manager alone.
pub fn configured_proxy(machine: &Machine) -> Option<String> {
    settings_files(machine).iter().find_map(|path| {
        let text = fs::read_to_string(path).ok()?;
        let mut lines = settings(&text).filter(|line| names_a_proxy(line));
        let url = lines.find_map(|line| Some(&line[line.find("http://")?..]))?;
        Some(url.trim_end_matches(['"', '\'', ' ']).into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_are_found_in_each_format_and_proxies_are_not() {
        let text = "@a:registry=https://u:p@npm.test/x\n; registry=https://old.test\n\
            https-proxy=http://proxy.test:3128\nextra-index-url =\n  http://pip.test:8080/simple\n\
            registry = \"sparse+https://cargo.test/\" # https://docs.test\n\
            GOPROXY=https://go.test|https://go2.test,direct";
        let hosts: Vec<_> = hosts_in(text).iter().map(ToString::to_string).collect();
        assert_eq!(
            hosts.join(" "),
            "npm.test pip.test:8080 cargo.test go.test go2.test"
        );
    }
}
