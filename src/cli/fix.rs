//! `ralph fix`

use anyhow::Result;

use super::shared::{Place, confirm, outcome_of};
use super::signals::cancel_on_signals;
use crate::backlog::TaskFile;
use crate::journal::Outcome;
use crate::project::{self, Folder, Recipe};
use crate::report::{complain, say};
use crate::run::Project;
use crate::scaffold::{self, Claim};
use crate::text;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// Run the checks, and add a task for each group of things that are broken
    #[arg(long, visible_alias = "analyse")]
    analyze: bool,
    /// Make the project's pre-commit checks a gate, without asking
    #[arg(long)]
    pre_commit: bool,
    #[command(flatten)]
    place: Place,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check one repair; the tasks from --analyze have this as their verify command
    Confirm {
        #[command(subcommand)]
        claim: Claim,
        /// The current folder, from the repository's root
        #[arg(long, global = true, default_value = "", hide_default_value = true)]
        package: String,
    },
}

pub fn run(args: &Args) -> Result<Outcome> {
    let target = args.place.target();
    let open = || target.open_project();
    if let Some(Command::Confirm { claim, package }) = &args.command {
        let objections = claim.objections(&target.dir()?, package, &cancel_on_signals()?)?;
        objections.iter().for_each(|line| say(text::plain(line)));
        return Ok(outcome_of(objections.is_empty()));
    }
    let project = open()?;
    let file = scaffold::task_file(&target)?;
    let files = Folder(project.repo.root.clone());
    let recipe = project::recipe(&files, &project.place, &project.config);
    show(&project, &recipe);
    match &scaffold::write_missing(&project, &recipe)?[..] {
        [] => say("No file is missing."),
        written => say(text::one_line(&format!("Wrote {}.", written.join(", ")))),
    }
    offer_pre_commit(&open()?, args.pre_commit)?;
    let place = args.place.typed();
    if args.analyze {
        analyze(&open()?, &file, &place)?;
    } else if file.tasks().is_empty() {
        say(format!(
            "\nThere are no tasks yet. `ralph prd{place}` asks for them, and \
             `ralph fix --analyze{place}` makes them from what is broken."
        ));
    } else {
        say(format!("\nNext: ralph run{place}"));
    }
    Ok(Outcome::Done)
}

fn show(project: &Project, recipe: &Recipe) {
    match &scaffold::manifests(project, recipe)[..] {
        [] => say("Stack: no manifest found"),
        stacks => say(text::one_line(&format!("Stack: {}", stacks.join(", ")))),
    }
    say(text::plain(
        &crate::report::checks(recipe, &project.policy()).join("\n"),
    ));
    if recipe.gates.is_empty() && recipe.has_code && recipe.site.is_none() {
        let config = project.config_file();
        complain(
            "warning",
            &format!(
                "a run refuses code that has no checks\n\
             help: add a test, or set `verification.test` in {config}"
            ),
        );
    }
}

fn offer_pre_commit(project: &Project, is_wanted: bool) -> Result<()> {
    let Some(command) = scaffold::pre_commit_command(project) else {
        if is_wanted {
            say("There are no pre-commit checks to add.");
        }
        return Ok(());
    };
    if is_wanted
        || confirm(&format!(
            "Ralph's commits run no hooks. Make `{command}` a gate?"
        ))?
    {
        scaffold::add_pre_commit_gate(project, &command)?;
        say(text::one_line(&format!(
            "Added the gate pre-commit to {}.",
            project.config_file()
        )));
    } else {
        say(format!(
            "Ralph's commits run no hooks. `ralph fix --pre-commit` makes `{command}` a gate."
        ));
    }
    Ok(())
}

fn analyze(project: &Project, file: &TaskFile, place: &str) -> Result<()> {
    say("\nRunning the checks on a copy of the project.");
    let analysis = scaffold::analyze(project, &cancel_on_signals()?)?;
    analysis
        .checks
        .iter()
        .for_each(|check| say(text::one_line(&check.to_string())));
    analysis
        .warnings
        .iter()
        .for_each(|warning| complain("warning", warning));
    // The checks may have taken minutes.
    let mut file = TaskFile::open(&file.path)?;
    let repairs = scaffold::add_repairs(&analysis, &project.place.package, &mut file)?;
    if repairs.added.is_empty() {
        say(match repairs.known {
            0 => "\nFound nothing to repair.",
            _ => "\nAll that is broken has a task already.",
        });
        return Ok(());
    }
    scaffold::save(&mut file)?;
    say("");
    super::prd::announce(&file, &repairs.added);
    say(format!("\nNext: ralph run{place}"));
    Ok(())
}
