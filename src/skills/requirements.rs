//! requirement-analyzer

use anyhow::Result;
use serde_json::json;

use super::{Answer, Arguments, BuiltIn, Context, Declared};
use crate::backlog::{self, Mark};
use crate::run::Target;
use crate::text;

pub const SKILL: BuiltIn = BuiltIn {
    name: "requirement-analyzer",
    summary: "Finds vague, untestable, duplicate and oversized tasks, and missing dependencies",
    arguments: &[Declared::optional(
        "prd",
        "The task file, if it is not in a usual place",
    )],
    is_for_agents: false,
    run,
};

const SHOWN: usize = 200;

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let target = Target {
        dir: Some(context.dir()),
        file: arguments.get("prd").map(Into::into),
        ..Target::default()
    };
    let (backlog, _) = target.backlog(context.project().map(|project| &project.repo))?;
    let findings = backlog::advise(&backlog);
    let path = backlog.path.strip_prefix(&context.root);
    let path = path.unwrap_or(&backlog.path).to_string_lossy();
    let open = backlog.tasks.iter().filter(|task| task.mark == Mark::Open);
    let open = open.count();

    let mut lines = backlog.warnings.clone();
    let shown = findings.iter().take(SHOWN);
    lines.extend(shown.map(|it| format!("{path}:{}: {}", it.line, it.message)));
    lines.push(format!(
        "{} in {}.",
        text::count(findings.len(), "finding"),
        text::count(open, "open task")
    ));
    let result = json!({"task_file": path, "open_tasks": open, "findings": findings});
    Answer::new(findings.is_empty(), lines.join("\n"), result)
}
