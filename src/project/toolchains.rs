//! The compilers, runtimes and package managers that the user has to install.

use super::files::among;

/// Programs that no set-up command installs: their names, what they need, and where to get them.
#[rustfmt::skip]
const TOOLCHAINS: &[(&str, Option<&str>, &str)] = &[
    ("node", None, "install Node.js from https://nodejs.org"),
    ("npm npx", Some("node"), "install Node.js from https://nodejs.org"),
    ("pnpm yarn", Some("node"), "run `corepack enable`"),
    ("bun bunx", None, "install Bun from https://bun.sh"),
    ("python3", None, "install Python from https://www.python.org"),
    ("uv uvx", None, "run `pipx install uv`"),
    ("poetry", None, "run `pipx install poetry`"),
    ("cargo", None, "install Rust from https://rustup.rs"),
    ("go", None, "install Go from https://go.dev/dl"),
    ("flutter dart", None, "install Flutter from https://flutter.dev"),
    ("java", None, "install a JDK"),
    ("mvn", Some("java"), "install Maven from https://maven.apache.org"),
    ("gradle", Some("java"), "install Gradle from https://gradle.org"),
    ("make", None, "install make with your system's package manager"),
    ("just", None, "run `cargo install just`"),
];

/// The program that `program` needs in turn, and how to install it.
pub fn toolchain(program: &str) -> Option<(Option<&'static str>, &'static str)> {
    let mut all = TOOLCHAINS.iter();
    let (_, needs, fix) = all.find(|(names, ..)| among(names, program))?;
    Some((*needs, fix))
}
