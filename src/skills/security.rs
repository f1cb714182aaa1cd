//! security-auditor

use anyhow::Result;

use super::{Answer, Arguments, BASE, BuiltIn, Context};
use crate::scan::{self, Scan, Slots};

pub const SKILL: BuiltIn = BuiltIn {
    name: "security-auditor",
    summary: "Scans for secrets, dangerous code and vulnerable packages",
    arguments: &[BASE],
    is_for_agents: true,
    run,
};

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let scan = Scan {
        repo: context.repo()?,
        config: &context.config.security.scan,
        runner: None,
        base: &context.base(arguments.get("base"))?,
        candidate: &context.tree()?,
    };
    let report = match context.project() {
        Some(project) => {
            let source = project.source()?;
            context.watch(&source.walls);
            let slots = Slots::new(&source);
            scan::validate(scan.config, &slots)?;
            let runner = Some(&slots as _);
            Scan { runner, ..scan }.audit(&context.cancel)?
        }
        // An audit would honour the suppressions that an agent wrote.
        None => {
            let changes = scan.repo.changes(scan.base, scan.candidate)?;
            scan.gate(&changes, None, &context.cancel)?
        }
    };
    Answer::new(report.passed(), report.to_string(), &report)
}
