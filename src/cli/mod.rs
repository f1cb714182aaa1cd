//! One file for each command: arguments in, exit code out.

mod agent;
mod approve;
mod clean;
mod completions;
mod dashboard;
mod demo;
mod deploy;
mod detach;
mod doctor;
mod fix;
mod init;
mod logs;
mod mcp;
mod mcp_relay;
mod meaning;
mod merge;
mod options;
mod plan;
mod prd;
mod prompt;
mod reject;
mod report;
mod retry;
mod rounds;
mod run;
mod security;
mod security_audit;
mod shared;
mod signals;
mod skill;
mod status;
mod switch;
mod team;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::journal::Outcome;
use crate::process::Cancelled;
use crate::report::complain;
use crate::run::{LimitReached, Refusal, TurnedOff};
use crate::text;

const EXIT_CODES: &str = "Exit codes: 0 done or passed; 1 work is blocked or a check failed; \
2 bad usage, input or set-up; 3 stopped by a limit with work left; 130 interrupted.";

/// Works through a task list with a fresh coding agent for each task, checks the work itself, and
/// lands one verified commit per task.
#[derive(Parser)]
#[command(name = "ralph", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch the whole loop on a sample project, with no account or set-up
    Demo(demo::Args),
    /// Start a project: a working app with its checks and a task file
    Init(init::Args),
    /// Adopt an existing project, and turn what is broken in it into tasks
    Fix(fix::Args),
    /// Have an agent turn an idea or a document into tasks, and build nothing
    Plan(Box<plan::Args>),
    /// Check git, engines, sandbox, toolchains, browser, scanners and disk
    Doctor(doctor::Args),
    /// Work through the tasks
    Run(Box<run::Args>),
    /// Repeat one free-form prompt, with a fresh agent for each round
    Loop(Box<rounds::Args>),
    /// Show where each task stands
    Status(status::Args),
    /// Show what happened, in all or to one task
    Logs(logs::Args),
    /// Write up each task's evidence and cost, with what needs you first
    Report(report::Args),
    /// Watch and steer runs in your browser
    Dashboard(dashboard::Args),
    /// Stop the run when the tasks in hand are finished
    Stop(switch::StopArgs),
    /// Turn runs off in this project, one that is under way included
    Off(shared::Folder),
    /// Turn runs on again
    On(shared::Folder),
    /// Reopen a blocked or done task for the next run
    Retry(retry::Args),
    /// Approve a task or its agent's command, or land a blocked task's work as your override
    Approve(approve::Args),
    /// Refuse an agent's command, or discard work that is blocked or awaits approval
    Reject(reject::Args),
    /// Bring a run's branch into the current one
    Merge(merge::Args),
    /// Run the checks on the checkout, or again on past commits
    Verify(verify::Args),
    /// Scan the checkout for secrets, dangerous code and vulnerable packages
    SecurityAudit(security_audit::Args),
    /// Write tasks, or check a task file
    Prd(prd::Args),
    /// List, run and write skills: tools for you, agents and gates
    Skill(skill::Args),
    /// Deploy the current commit if every check passes, and roll back if it is unhealthy
    Deploy(deploy::Args),
    /// Free the disk space of this project's workspaces
    Clean(shared::Folder),
    /// Serve Ralph's tools to an MCP client, on standard input and output
    Mcp(mcp::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write the manual pages
    Man(completions::ManArgs),
    #[command(hide = true)]
    McpRelay(mcp_relay::Args),
}

/// Every command and option, for what is generated from them.
pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Demo(args) => demo::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Fix(args) => fix::run(&args),
        Command::Plan(args) => plan::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Loop(args) => rounds::run(&args),
        Command::Status(args) => status::run(&args),
        Command::Logs(args) => logs::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Dashboard(args) => dashboard::run(&args),
        Command::Stop(args) => switch::stop(&args),
        Command::Off(args) => switch::off(&args),
        Command::On(args) => switch::on(&args),
        Command::Retry(args) => retry::run(args),
        Command::Approve(args) => approve::run(&args),
        Command::Reject(args) => reject::run(args),
        Command::Merge(args) => merge::run(&args),
        Command::Verify(args) => verify::run(&args),
        Command::SecurityAudit(args) => security_audit::run(&args),
        Command::Prd(args) => prd::run(&args),
        Command::Skill(args) => skill::run(&args),
        Command::Deploy(args) => deploy::run(&args),
        Command::McpRelay(args) => mcp_relay::run(&args),
        Command::Clean(args) => clean::run(&args),
        Command::Mcp(args) => mcp::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::Man(args) => completions::man(&args),
    };
    let outcome = result.unwrap_or_else(|error| {
        complain("error", &text::explain(&error));
        match () {
            () if error.is::<Cancelled>() => Outcome::Interrupted,
            () if error.is::<TurnedOff>() => Outcome::Stopped,
            () if error.is::<LimitReached>() => Outcome::Stopped,
            () if error.is::<Refusal>() => Outcome::Blocked,
            () => Outcome::Failed,
        }
    });
    outcome.exit_code().into()
}
