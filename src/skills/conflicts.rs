//! git-conflict-resolver: an agent resolves a merge or rebase in a workspace, and the checkout gets
//! the result only once it has passed the gates.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use minijinja::context;
use serde_json::json;

use super::{Answer, Arguments, BuiltIn, Context, Declared};
use crate::engine::{Agent, Role};
use crate::git::{Commit, Oid, Repo, terminated, text_fields};
use crate::journal::Event;
use crate::run::{self, Budget, Cast, Project, Solo, Terms, Wishes};
use crate::text;
use crate::verify::{self, Conflicted, Failure, Subject, fenced, listed};

pub const SKILL: BuiltIn = BuiltIn {
    name: "git-conflict-resolver",
    summary: "Has an agent resolve the merge or rebase in progress, then runs the gates",
    arguments: &[
        Declared::optional("engine", "The agent CLI, in place of the config's"),
        Declared::optional("model", "Its model"),
        Declared::optional("agent-cmd", "Any agent, as a shell command"),
        Declared::optional("attempts", "How many agents may try").or("3"),
    ],
    is_for_agents: false,
    run,
};

const OPERATIONS: [(&str, &str); 3] = [
    ("merge", "MERGE_HEAD"),
    ("rebase", "REBASE_HEAD"),
    ("cherry-pick", "CHERRY_PICK_HEAD"),
];
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// Somebody is waiting at the terminal, so a usage limit is not sat out.
const MAX_WAIT: Duration = Duration::from_mins(5);

struct Stopped {
    operation: &'static str,
    ours: Commit,
    theirs: Commit,
    paths: Vec<String>,
    /// The tracked files as they are in the checkout, markers included.
    tree: Oid,
}

struct Resolution {
    tree: Oid,
    summary: String,
    checks: Vec<String>,
}

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let attempts = arguments.number("attempts", 1..=10)?;
    let project = context.project().context(
        "there is no checkout here\nhelp: run this in the repository that has the conflict",
    )?;
    let Some(stopped) = Stopped::find(&project.repo)? else {
        let nothing = json!({"resolved": true, "files": []});
        return Answer::new(true, "no file has a conflict", nothing);
    };
    let (terms, cancel) = (terms(project, arguments)?, &context.cancel);
    let warnings = RefCell::new(String::new());
    let tell = |event| match event {
        Event::Denied { denial } => *warnings.borrow_mut() += &format!("\nwarning: {denial}"),
        Event::Warning { text } => *warnings.borrow_mut() += &format!("\nwarning: {text}"),
        _ => {}
    };
    let resolution = run::solo(project, terms, Role::Resolve, cancel, &tell, |solo| {
        stopped.resolve(solo, attempts)
    })?;
    let Stopped {
        operation, paths, ..
    } = &stopped;
    let (files, warnings) = (text::some_of(paths, 10), warnings.take());
    match resolution {
        Ok(Resolution {
            tree,
            summary,
            checks,
        }) => {
            stopped.apply(&project.repo, &tree)?;
            let text = format!(
                "resolved and staged {files}\n{summary}\n{}{warnings}\n\
                 Read it with `git diff --cached`, then run `git {operation} --continue`.",
                checks.join("\n")
            );
            let result =
                json!({"resolved": true, "files": paths, "summary": summary, "checks": checks});
            Answer::new(true, text.replace("\n\n", "\n"), result)
        }
        Err(Failure { reason, evidence }) => Answer::new(
            false,
            format!(
                "{files} could not be resolved, and your files are as they were: {reason}{warnings}\n\n{evidence}"
            ),
            json!({"resolved": false, "files": paths, "reason": reason}),
        ),
    }
}

fn terms(project: &Project, arguments: &Arguments) -> Result<Terms> {
    let config = &project.config.engine;
    let agent = match (arguments.get("agent-cmd"), arguments.get("engine")) {
        (Some(command), _) => Some(Agent::command(command)),
        (None, name) => name
            .or(config.name.as_deref())
            .map(Agent::named)
            .transpose()?,
    };
    // The config's model belongs to the config's engine.
    let is_configured = arguments
        .get("agent-cmd")
        .or(arguments.get("engine"))
        .is_none();
    let model = config.model.as_deref().filter(|_| is_configured);
    let wishes = Wishes {
        agent,
        model: arguments.get("model").or(model).map(String::from),
        fallbacks: config.fallback.clone(),
        ..Wishes::default()
    };
    Ok(Terms {
        cast: Cast::choose(wishes, None)?,
        budget: Budget::default(),
        max_wait: MAX_WAIT,
        retry_delay: RETRY_DELAY,
    })
}

fn unmerged(repo: &Repo) -> Result<Vec<String>> {
    let entries = repo.git(&["ls-files", "--unmerged", "-z"]).bytes()?;
    let paths = text_fields(&entries).filter_map(|it| Some(it.split_once('\t')?.1.to_owned()));
    Ok(Vec::from_iter(paths.collect::<BTreeSet<_>>()))
}

impl Stopped {
    fn find(repo: &Repo) -> Result<Option<Stopped>> {
        let paths = unmerged(repo)?;
        if paths.is_empty() {
            return Ok(None);
        }
        let mut incoming = None;
        for (operation, name) in OPERATIONS {
            incoming = incoming.or(repo.commit(name)?.map(|commit| (operation, commit)));
        }
        let ((operation, theirs), ours) = incoming.zip(repo.commit("HEAD")?).context(
            "these conflicts come from no merge, rebase or cherry-pick\nhelp: resolve them by hand",
        )?;
        let tracked = repo.uncommitted()?.into_iter().filter(|it| it.is_tracked);
        let tracked: Vec<_> = tracked.map(|file| file.path).collect();
        Ok(Some(Stopped {
            tree: repo.edit(&ours.tree, &repo.store_working_files(&tracked)?)?,
            operation,
            ours,
            theirs,
            paths,
        }))
    }

    fn resolve(&self, solo: &mut Solo, attempts: u32) -> Result<Result<Resolution, Failure>> {
        let (verifier, Stopped { ours, theirs, .. }) = (solo.verifier(), self);
        let repo = verifier.repo();
        let base = repo.merge_base(&ours.id, &theirs.id)?;
        let base = repo.tree_of(base.as_ref())?;
        let mut conflicted = Conflicted::new();
        let trees = [&base, &ours.tree, &theirs.tree];
        verify::note_conflicts(repo, &mut conflicted, &self.paths, trees)?;
        let gates = verifier.recipe(&ours.tree).gates;
        let checks = gates.iter().filter(|gate| verifier.policy.runs(gate));
        let checks = checks.map(|gate| format!("in ./{}: `{}`", gate.dir, gate.command));
        let values = context! {
            operation => self.operation,
            ours => ours.id.short(),
            theirs => theirs.id.short(),
            conflicts => listed(self.paths.iter(), 100),
            intents => fenced(&self.intents(repo)?),
            checks => listed(checks.collect::<Vec<_>>().iter(), 30),
        };

        let (mut tree, mut failure) = (self.tree.clone(), Failure::default());
        for _ in 0..attempts {
            let values =
                context! { failure => text::clip(&failure.evidence, 24_000), ..values.clone() };
            let turn = solo.send(
                &tree,
                include_str!("../../assets/prompts/conflict.md"),
                values,
            )?;
            let report = turn.outcome.report.unwrap_or_default();
            if let Some(need) = report.blocked {
                return Ok(Err(Failure::new(
                    format!("the agent needs you: {need}"),
                    "",
                )));
            }
            tree = turn.tree;
            let subject = Subject {
                parent: ours.tree.clone(),
                candidate: tree.clone(),
                merged: Some(theirs.tree.clone()),
                gates: gates.clone(),
                proof: None,
                criteria: Vec::new(),
                books: Vec::new(),
                conflicted: conflicted.clone(),
            };
            let assessment = solo.assess(&subject)?;
            if let Some(cleared) = assessment.clear(&[]) {
                let checks = cleared.evidence().checks.iter();
                return Ok(Ok(Resolution {
                    tree,
                    summary: report.summary.unwrap_or_default(),
                    checks: checks.map(ToString::to_string).collect(),
                }));
            }
            let lost = assessment.evidence.findings.iter().map(|it| &it.message);
            let lost = Failure::new("tests were lost", listed(lost, 30));
            failure = assessment.failure().unwrap_or(lost);
        }
        Ok(Err(failure))
    }

    fn intents(&self, repo: &Repo) -> Result<String> {
        let range = format!("{}...{}", self.ours.id, self.theirs.id);
        let log = repo.git(&[
            "log",
            "-20",
            "--no-show-signature",
            "--format=%m %h %s",
            &range,
            "--",
        ]);
        let log = log.args(self.paths.iter().take(100));
        let log = log.env("GIT_LITERAL_PATHSPECS", "1").text()?;
        Ok(text::plain(&text::clip(&log, 4000)))
    }

    /// Writes and stages what differs in `resolved`, unless the user has touched it meanwhile.
    fn apply(&self, repo: &Repo, resolved: &Oid) -> Result<()> {
        let mut paths = repo.changed_paths(&self.tree, resolved)?;
        // The settings of the checks are not the agent's to change.
        paths.retain(|path| {
            !path.split('/').any(|part| part == ".ralph") && !self.paths.contains(path)
        });
        paths.extend(self.paths.iter().cloned());
        let is_untouched = repo.store_working_files(&paths)?
            == repo.edits_from(&self.tree, &paths)?
            && repo
                .commit("HEAD")?
                .is_some_and(|head| head.id == self.ours.id)
            && unmerged(repo)? == self.paths;
        ensure!(
            is_untouched,
            "your checkout differs from what the agent started with, so its resolution was not applied\n\
             help: `git diff {} {resolved}` shows it; or run the skill again",
            self.tree
        );
        let edits = repo.edits_from(resolved, &paths)?;
        repo.stage(&edits)?;
        let (kept, gone): (Vec<_>, Vec<_>) = edits.iter().partition(|(_, node)| node.is_some());
        for (path, _) in gone {
            crate::workspace::remove(&repo.root.join(path))?;
        }
        let write = repo.git(&["checkout-index", "--force", "--index", "-z", "--stdin"]);
        write
            .input(terminated(kept.iter().map(|(path, _)| path)))
            .bytes()
            .map(drop)
    }
}
