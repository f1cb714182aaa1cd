//! What a shell command leads to: the files that it runs, and the programs at the end.

mod flow;
mod follow;
mod recipes;
mod split;
mod weakening;

use super::words::one_of;
use flow::Step;
pub use recipes::Recipes;
pub use weakening::{Weakening, weakened, weakened_options};

pub type Read<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

pub const RECIPE_FILES: &str = "GNUmakefile makefile Makefile justfile Justfile .justfile";

/// The project's files that `command`, started in `dir`, runs or takes its orders from: scripts,
/// named test files, and the `package.json`, Makefile or justfile that defines a script.
/// Files that it only examines are left out, and so are the contents of a folder that it names.
pub fn files_run_by(command: &str, dir: &str, read: Read) -> Vec<String> {
    Reach::of(command, dir, read)
        .files
        .into_iter()
        .map(|file| file.path)
        .collect()
}

/// Whether `command` leads to more than the likes of `true` and `echo`.
pub fn does_work(command: &str, dir: &str, read: Read) -> bool {
    Reach::of(command, dir, read).does_work()
}

#[derive(Debug)]
pub struct RunFile {
    pub path: String,
    /// Whether its exit code is the verdict, as against a program whose output a check examines.
    pub gives_verdict: bool,
}

/// Everything that a command leads to.
#[derive(Debug, Default)]
pub struct Reach {
    pub files: Vec<RunFile>,
    /// The commands at the end of the chain.
    pub steps: Vec<Step>,
    /// The path of a `package.json` and the name of a script in it.
    pub npm_scripts: Vec<(String, String)>,
}

impl Reach {
    pub fn does_work(&self) -> bool {
        self.steps.iter().any(Step::does_work)
    }
}

/// The arguments that are neither options nor the values of the options in `with_value`.
fn operands<'a>(arguments: &'a [String], with_value: &'a str) -> impl Iterator<Item = &'a str> {
    let previous = std::iter::once("").chain(arguments.iter().map(String::as_str));
    let pairs = previous
        .zip(arguments)
        .filter(move |(before, word)| !word.starts_with('-') && !one_of(before, with_value));
    pairs.map(|(_, word)| word.as_str())
}

fn option_value<'a>(arguments: &'a [String], names: &str) -> Option<&'a str> {
    arguments
        .iter()
        .enumerate()
        .find_map(|(index, word)| match word.split_once('=') {
            Some((name, value)) => one_of(name, names).then_some(value),
            None => arguments
                .get(index + 1)
                .filter(|_| one_of(word, names))
                .map(String::as_str),
        })
}
