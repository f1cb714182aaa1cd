//! What a project says about itself: config, stack, checks and set-up.
//!
//! [`recipe`] reads a tree and says how to prepare and check it. [`environment`] gives the
//! variables that its commands expect.

mod command;
mod config;
mod crates;
mod documented;
mod environment;
mod files;
mod packages;
mod recipe;
mod stacks;
mod toolchains;
mod url;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use command::programs;
pub use config::DeployConfig;
pub use config::{Config, EngineConfig, VisualConfig, family};
pub use config::{HostPattern, SarifScanner, ScanConfig, SecurityConfig, SecurityMode};
pub use crates::Crates;
pub use environment::{SearchDirs, environment, environment_over};
pub use files::{Entry, Files, Folder};
pub use packages::{Package, packages};
pub use recipe::recipe;
pub use toolchains::toolchain;
pub use url::is_url;

/// Where the user's project is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The root of the user's repository, absolute.
    pub checkout: PathBuf,
    /// The folder that the run is for, relative to the root; empty for the root itself.
    pub package: String,
}

/// The kinds of gate, in the order that they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateKind {
    Lint,
    Types,
    Test,
    Build,
    Custom,
}

impl GateKind {
    pub const BUILT_IN: [GateKind; 4] = [Self::Lint, Self::Types, Self::Test, Self::Build];

    pub fn name(self) -> &'static str {
        match self {
            GateKind::Lint => "lint",
            GateKind::Types => "types",
            GateKind::Test => "test",
            GateKind::Build => "build",
            GateKind::Custom => "custom",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gate {
    pub kind: GateKind,
    /// Unique in a recipe: `test`, `test (web)` where there are several, or a custom gate's name.
    pub name: String,
    /// For `sh -c`.
    pub command: String,
    /// Relative to the repository root.
    pub dir: String,
    /// Where the command came from, for people: `config`, `CLAUDE.md`, `package.json`.
    pub origin: String,
}

/// A command that installs dependencies in a workspace. It is not for the user's checkout.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup {
    /// For `sh -c`, with the variables of [`environment`].
    pub command: String,
    /// Relative to the repository root.
    pub dir: String,
    /// Manifests and lock files, relative to the root. Set-up runs again when one changes.
    pub inputs: Vec<String>,
}

/// How to show the project in a browser. Folders are relative to the repository root.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Site {
    /// The command listens on `$PORT`.
    Served {
        command: String,
        dir: String,
    },
    Static {
        dir: String,
    },
}

/// How to prepare and check one tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    /// In running order, including those that the config skips.
    pub gates: Vec<Gate>,
    pub setup: Vec<Setup>,
    /// Whether the package holds source code, and not just documents, tasks or settings.
    pub has_code: bool,
    pub site: Option<Site>,
}
