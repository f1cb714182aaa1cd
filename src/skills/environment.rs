//! environment-doctor: `ralph doctor` as a skill.

use super::{Answer, BuiltIn};
use crate::run::Target;
use crate::scaffold::Diagnosis;

pub const SKILL: BuiltIn = BuiltIn {
    name: "environment-doctor",
    summary: "Checks git, engines, sandbox, toolchains, browser, scanners and disk",
    arguments: &[],
    is_for_agents: false,
    run: |context, _| {
        let diagnosis = Diagnosis::of(&Target {
            dir: Some(context.dir()),
            ..Target::default()
        })?;
        Answer::new(diagnosis.passed, diagnosis.to_string(), &diagnosis)
    },
};
