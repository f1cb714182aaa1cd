//! The programs that the project's set-up and checks start.

use std::collections::BTreeMap;

use super::{Checkup, Health};
use crate::project::{self, Config, Recipe, Site, toolchain};
use crate::verify::Policy;

const AREA: &str = "toolchain";

pub fn check(recipe: &Recipe, config: &Config) -> Vec<Checkup> {
    let policy = Policy::of(config.clone());
    let gates = recipe.gates.iter().filter(|gate| policy.runs(gate));
    let gates = gates.map(|gate| (&gate.command, format!("the {} check", gate.name)));
    let setups = (recipe.setup.iter()).map(|setup| (&setup.command, "set-up".to_owned()));
    let serve = recipe.site.iter().filter_map(|site| match site {
        Site::Served { command, .. } => Some((command, "the app".to_owned())),
        Site::Static { .. } => None,
    });
    let mut users = BTreeMap::new();
    for (command, user) in setups.chain(gates).chain(serve) {
        for program in project::programs(command) {
            // Any other program may come with the project's dependencies.
            if toolchain(&program).is_some() || recipe.setup.is_empty() {
                let needs = toolchain(&program).and_then(|(needs, _)| needs);
                for program in needs.map(String::from).into_iter().chain([program]) {
                    users.entry(program).or_insert(user.clone());
                }
            }
        }
    }
    let (found, missing): (Vec<_>, Vec<_>) =
        (users.into_iter()).partition(|(program, _)| which::which_global(program).is_ok());
    let mut checks = Vec::new();
    if !found.is_empty() {
        let names: Vec<_> = found.into_iter().map(|(program, _)| program).collect();
        checks.push(Checkup::new(AREA, Health::Ok, &names.join(", ")));
    }
    for (program, user) in missing {
        let otherwise = "install it, or change the command in .ralph/config.json";
        let fix = toolchain(&program).map_or(otherwise, |(_, fix)| fix);
        let message = format!("{user} needs {program}, which is not on PATH\nhelp: {fix}");
        checks.push(Checkup::new(AREA, Health::Problem, &message));
    }
    if recipe.gates.is_empty() && recipe.site.is_none() {
        checks.push(match recipe.has_code {
            true => {
                let message = "the project has code and no checks\n\
                               help: run `ralph fix`, or set verification.test in .ralph/config.json";
                Checkup::new(AREA, Health::Problem, message)
            }
            false => Checkup::new(AREA, Health::Ok, "none is needed yet"),
        });
    }
    checks
}
