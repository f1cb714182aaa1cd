//! What agents are told. Every part has a bound, so a brief does not grow with the run.

use std::sync::LazyLock;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value, context};

use super::Settings;
use super::board::Board;
use super::books::Books;
use super::project::Project;
use crate::backlog::Task;
use crate::engine::Role;
use crate::project::{Files, Gate};
use crate::text;
use crate::verify::{Evidence, Failure, fenced, listed};

const INSTRUCTIONS_LIMIT: usize = 12_000;
const SKILLS_SHOWN: usize = 20;
const FAILURE_LIMIT: usize = 24_000;

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .keep_trailing_newline(true)
        .build();
    templates.set_syntax(syntax.expect("the delimiters are the usual ones"));
    templates.set_loader(|name| {
        Ok(Some(String::from(match name {
            "implement" => include_str!("../../assets/prompts/implement.md"),
            "review" => include_str!("../../assets/prompts/review.md"),
            "task" => include_str!("../../assets/prompts/task.md"),
            "instructions" => include_str!("../../assets/prompts/instructions.md"),
            _ => return Ok(None),
        })))
    });
    templates
});

/// What every brief about one task draws on.
pub struct Brief<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub board: &'a Board,
    pub task: &'a Task,
    /// The project before the task, so that no agent can instruct the next one or its reviewer.
    pub files: &'a dyn Files,
}

/// Files with conflict markers, and what the other side of them was for.
#[derive(Default)]
pub struct Conflict {
    pub paths: Vec<String>,
    pub rivals: Vec<String>,
}

/// A change as a reviewer sees it.
pub struct Diff {
    pub text: String,
    /// Files that `text` does not show in full.
    pub omitted: Vec<String>,
}

impl Brief<'_> {
    /// `broken` are the checks that must turn green first, and `map` the code that may matter.
    pub fn for_work(
        &self,
        books: &Books,
        gates: &[Gate],
        broken: &[Failure],
        conflict: &Conflict,
        map: &[String],
    ) -> Result<String> {
        let history = self.board.history(&self.task.id);
        let package = &self.project.place.package;
        let gates = gates.iter().filter(|gate| self.settings.policy.runs(gate));
        let gates = gates.map(|gate| (gate.name.as_str(), &gate.command, &gate.dir));
        let proof = self
            .task
            .verify
            .iter()
            .map(|command| ("this task's own proof, which must pass", command, package));
        let checks = gates.chain(proof).map(|(name, command, dir)| {
            let place = if dir == package {
                String::new()
            } else {
                format!(" (in ./{dir} of the repository)")
            };
            match command.contains(['\n', '`']) {
                true => format!("- {name}{place}:\n{}", fenced(command)),
                false => format!("- {name}{place}: `{command}`"),
            }
        });
        let evidence = |failure: &Failure| text::clip(&failure.evidence, FAILURE_LIMIT);
        let work = history
            .work
            .as_ref()
            .filter(|work| work.tree != work.base.tree);
        let books: String = books
            .paths()
            .iter()
            .map(|path| format!("`{path}`, "))
            .collect();
        let learnings = &self.board.histories.learnings;
        self.render(
            "implement",
            context! {
                checks => checks.collect::<Vec<_>>().join("\n"),
                broken => broken.first().map(evidence),
                failure => history.failure.as_ref().map(evidence),
                conflicts => listed(conflict.paths.iter(), 50),
                rivals => conflict.rivals.iter().map(|intent| fenced(intent)).collect::<Vec<_>>().join("\n\n"),
                is_edited => work.is_some_and(|work| work.fingerprint != self.task.fingerprint()),
                is_resumed => work.is_some(),
                books => format!("{books}`.ralph/`"),
                map => (!map.is_empty()).then(|| fenced(&map.join("\n"))),
                skills => listed(self.settings.skills.iter(), SKILLS_SHOWN),
                learnings => listed(learnings.iter(), learnings.len()),
                report => self.settings.cast.agent.report_instructions(Role::Implement),
            },
        )
    }

    pub fn for_review(&self, evidence: &Evidence, diff: &Diff) -> Result<String> {
        let checks = evidence
            .checks
            .iter()
            .map(|check| match check.command.as_str() {
                "" => check.to_string(),
                command => format!("{check}: `{command}`"),
            });
        let findings = evidence.findings.iter().take(super::review::FINDINGS_SHOWN);
        let findings = findings.map(|finding| context! { id => finding.id.clone(), message => text::headline(&finding.message, 500) });
        let summary = &self.board.history(&self.task.id).summary;
        self.render(
            "review",
            context! {
                checks => listed(checks, 30),
                screenshots => listed(evidence.screenshots.iter().map(|path| path.display()), 30),
                findings => findings.collect::<Vec<_>>(),
                summary => (!summary.is_empty()).then(|| fenced(summary)),
                diff => (!diff.text.is_empty()).then(|| fenced(&diff.text)),
                omitted => listed(diff.omitted.iter(), 100),
                report => self.settings.cast.reviewer.report_instructions(Role::Review),
            },
        )
    }

    fn render(&self, name: &str, particulars: Value) -> Result<String> {
        let Task {
            id,
            title,
            description,
            criteria,
            ..
        } = self.task.clone();
        let rounds = self
            .settings
            .rounds
            .as_ref()
            .filter(|_| !self.task.id.starts_with('('));
        let description = rounds.map_or(description, |rounds| {
            rounds.expanded(self.files, &self.project.place.package)
        });
        let values = context! {
            task => context! { id, title, description, criteria },
            promise => rounds.map(|rounds| rounds.tag()),
            context => self.board.backlog.context.clone(),
            note => self.board.history(&self.task.id).note.clone(),
            instructions => self.instructions(),
            ..particulars
        };
        Ok(TEMPLATES.get_template(name)?.render(values)?)
    }

    fn instructions(&self) -> Vec<Vec<String>> {
        let mut found: Vec<Vec<String>> = Vec::new();
        for path in self
            .project
            .instruction_files()
            .into_iter()
            .filter(|path| path.ends_with(".md"))
        {
            let bytes = self.files.read(&path).unwrap_or_default();
            let content = text::plain(&encoding_rs::UTF_8.decode(&bytes).0);
            let content = text::clip(content.trim(), INSTRUCTIONS_LIMIT);
            if !content.is_empty() && found.iter().all(|known| known[1] != content) {
                found.push(vec![path, content]);
            }
        }
        found
    }
}
