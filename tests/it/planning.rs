//! `ralph plan`, `ralph doctor`, and the skills that look after a project's surroundings.

mod browser;
mod conflicts;
mod doctor;
mod mcp;
mod plan;
mod services;

use crate::support::world::{Finished, World};

/// Runs a skill with `key=value` arguments.
fn skill(world: &World, name: &str, pairs: &[&str]) -> Finished {
    let mut arguments = vec!["skill", "run", name];
    arguments.extend(pairs.iter().flat_map(|pair| ["--arg", pair]));
    world.ralph(&arguments)
}
