//! Which package manager installs a package, from where, and how.

use serde_json::Value;

use super::{Package, matches};
use crate::project::command::keeping_lock;
use crate::project::files::Dir;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

const LOCKS: [(&str, Manager); 6] = [
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("yarn.lock", Manager::Yarn),
    ("bun.lock", Manager::Bun),
    ("bun.lockb", Manager::Bun),
    ("package-lock.json", Manager::Npm),
    ("npm-shrinkwrap.json", Manager::Npm),
];

impl Manager {
    fn program(self) -> &'static str {
        match self {
            Manager::Npm => "npm",
            Manager::Pnpm => "pnpm",
            Manager::Yarn => "yarn",
            Manager::Bun => "bun",
        }
    }

    pub fn run(self, script: &str, args: &str) -> String {
        // `bun test` is bun's own runner and not the script.
        let is_short = script == "test" && self != Manager::Bun;
        let run = if is_short { "" } else { " run" };
        let gap = match self {
            _ if args.is_empty() => "",
            Manager::Npm => " -- ",
            _ => " ",
        };
        format!("{}{run} {script}{gap}{args}", self.program())
    }

    /// Runs an installed tool, and never downloads one.
    pub fn exec(self, command: &str) -> String {
        let launcher = match self {
            Manager::Npm => "npx --no-install",
            Manager::Pnpm => "pnpm exec",
            Manager::Yarn => "yarn run",
            Manager::Bun => "bun run",
        };
        format!("{launcher} {command}")
    }
}

pub(super) struct Installation<'a> {
    /// The root of the monorepo that the package is in, or the package itself.
    pub root: Package<'a>,
    pub manager: Manager,
    members: Vec<Dir<'a>>,
}

impl<'a> Installation<'a> {
    pub fn of(package: &Package<'a>) -> Self {
        let has_lock = LOCKS.iter().any(|(lock, _)| package.dir.has(lock));
        let above = package.dir.ancestors().skip(1).filter(|_| !has_lock);
        let monorepo = above
            .filter_map(|dir| Package::read(&dir))
            .find_map(|root| {
                let members = members(&root);
                let is_member = members.iter().any(|dir| dir.path == package.dir.path);
                is_member.then_some((root, members))
            });
        let (root, members) = monorepo.unwrap_or_else(|| (package.clone(), members(package)));
        let declared = root.json["packageManager"].as_str().unwrap_or_default();
        let manager = (LOCKS
            .iter()
            .find(|(_, it)| declared.starts_with(it.program())))
        .or_else(|| LOCKS.iter().find(|(lock, _)| root.dir.has(lock)))
        .map(|(_, manager)| *manager)
        .or(root.dir.has("pnpm-workspace.yaml").then_some(Manager::Pnpm))
        .unwrap_or(Manager::Npm);
        Installation {
            root,
            manager,
            members,
        }
    }

    pub fn is_monorepo_root(&self, dir: &Dir) -> bool {
        self.root.dir.path == dir.path && !self.members.is_empty()
    }

    pub fn inputs(&self) -> Vec<String> {
        let dir = &self.root.dir;
        let mut inputs = dir.existing("package.json pnpm-workspace.yaml .npmrc .yarnrc.yml");
        inputs.extend(LOCKS.iter().flat_map(|(lock, _)| dir.existing(lock)));
        inputs.extend(self.members.iter().map(|dir| dir.join("package.json")));
        // Installing generates the Prisma client from this.
        inputs.extend(dir.existing("prisma/schema.prisma"));
        inputs
    }

    /// Follows the lock file where it can, installs what only the manifest names, and writes neither.
    pub fn command(&self) -> Option<String> {
        let Package { dir, json } = &self.root;
        let lists = [
            "dependencies",
            "devDependencies",
            "optionalDependencies",
            "peerDependencies",
        ];
        let is_filled = |list: &&str| json[list].as_object().is_some_and(|it| !it.is_empty());
        let declared = json["packageManager"].as_str().unwrap_or_default();
        let is_modern_yarn = dir.has(".yarnrc.yml")
            || (declared.starts_with("yarn@") && !declared.starts_with("yarn@1."));
        // Yarn 2 and later run no script before an install.
        if self.members.is_empty() && !lists.iter().any(is_filled) && !is_modern_yarn {
            return None;
        }
        let keeping = |lock, command| keeping_lock(lock, dir.has(lock), command);
        Some(match self.manager {
            Manager::Npm => {
                "npm install --no-save --include=dev --no-audit --no-fund --loglevel=error".into()
            }
            Manager::Pnpm => keeping(
                "pnpm-lock.yaml",
                "pnpm install --no-frozen-lockfile --prod=false --loglevel=error",
            ),
            Manager::Yarn if is_modern_yarn => keeping("yarn.lock", "yarn install --no-immutable"),
            Manager::Yarn => {
                "yarn install --pure-lockfile --production=false --non-interactive --silent".into()
            }
            Manager::Bun => "bun install --no-save --no-progress --no-summary".into(),
        })
    }
}

/// The packages that a monorepo's root lists.
fn members<'a>(root: &Package<'a>) -> Vec<Dir<'a>> {
    let pnpm = root.dir.first("pnpm-workspace.yaml");
    let pnpm: Option<Value> = pnpm.and_then(|it| serde_saphyr::from_str(&root.dir.text(it)).ok());
    let declared = pnpm.as_ref().unwrap_or(&root.json["workspaces"]);
    let patterns = declared.get("packages").unwrap_or(declared).as_array();
    let mut members: Vec<Dir> = Vec::new();
    for pattern in patterns.into_iter().flatten().filter_map(Value::as_str) {
        if let Some(excluded) = pattern.strip_prefix('!') {
            let excluded = expand(&root.dir, excluded);
            members.retain(|member| excluded.iter().all(|dir| dir.path != member.path));
        } else {
            members.extend(expand(&root.dir, pattern));
        }
    }
    members.retain(|dir| dir.has("package.json") && dir.path != root.dir.path);
    members
}

/// The folders that match a pattern, where `**` stands for up to two levels.
fn expand<'a>(root: &Dir<'a>, pattern: &str) -> Vec<Dir<'a>> {
    let step = |dir: &Dir<'a>, part: &str| -> Vec<Dir<'a>> {
        if part == "**" {
            let mut dirs = vec![dir.clone()];
            for child in dir.children() {
                if !child.has("package.json") {
                    dirs.extend(child.children());
                }
                dirs.push(child);
            }
            dirs
        } else if part.contains('*') {
            dir.children()
                .filter(|it| matches(part, it.name()))
                .collect()
        } else {
            dir.child(part).into_iter().collect()
        }
    };
    pattern.split('/').fold(vec![root.clone()], |dirs, part| {
        dirs.iter().flat_map(|dir| step(dir, part)).collect()
    })
}
