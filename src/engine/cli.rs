//! What Ralph needs to know about an agent CLI, and how it runs any of them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Debug;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::fault::Cause;
use super::needs::Survey;
use super::stream::Event;
use super::watch::Watch;
use super::{Agent, Fault, Outcome, Preflight, Request, Step, environment, report};
use crate::process::{Cancel, Env};
use crate::sandbox::StandIn;

pub(super) trait Cli: Debug + Sync {
    fn name(&self) -> &'static str;

    /// The names that its program may have, the best first.
    fn programs(&self) -> Vec<&'static str> {
        vec![self.name()]
    }

    fn install_command(&self) -> &'static str;

    fn login_help(&self) -> &'static str;

    /// Variables that it sets for its own commands. A final `*` stands for any ending.
    fn session_variables(&self) -> &'static [&'static str];

    /// Arguments that make it say whether it is logged in, without calling a model.
    /// With none, it is not asked.
    fn status_arguments(&self) -> &'static [&'static str] {
        &[]
    }

    /// Judges the answer to [`Cli::status_arguments`]. `None` is logged out, which takes a clear "no".
    fn login(&self, status: &str) -> Option<Preflight>;

    /// Whether it may work even though [`Cli::login`] finds nothing.
    fn may_work_without_login(&self) -> bool {
        false
    }

    fn launch(&self, request: &Request, model: Option<&str>) -> Result<Launch>;

    /// Installs the agent's hook, and fits the CLI to the request's sandbox. `launch` holds the
    /// user's arguments by now.
    fn contain(&self, _launch: &mut Launch, _request: &Request, _agent: &Agent) -> Result<()> {
        Ok(())
    }

    fn takes_hook(&self) -> bool {
        true
    }

    /// Whether a line of unknown origin bears this CLI's marks, where its events resemble another's.
    fn is_own(&self, _line: &Value) -> bool {
        true
    }

    /// The meaning of one line of its output, or `None` if the line is not in its format.
    fn events(&self, line: &Value) -> Option<Vec<Event>>;

    /// The meaning of a line of its log, or `None` for any other line on standard error.
    fn log_events(&self, _line: &str) -> Option<Vec<Event>> {
        None
    }

    /// Whether it copies its tools' errors to standard error, where they may look like its own.
    fn quotes_tools(&self) -> bool {
        false
    }

    fn cause_of_exit(&self, _code: i32) -> Option<Cause> {
        None
    }

    /// Adds what it needs of a sandbox.
    fn survey(&self, survey: &mut Survey);
}

#[derive(Default)]
pub(super) struct Launch {
    pub arguments: Vec<OsString>,
    pub env: Env,
    /// Follows the brief.
    postscript: String,
    /// The CLI would take `@word` for a file to attach, and put a space in `name@host`.
    pub escapes_at_signs: bool,
    /// Kept until the CLI has ended.
    stand_ins: Vec<(StandIn, TempDir)>,
}

impl Launch {
    pub fn add<T: Into<OsString>>(&mut self, arguments: impl IntoIterator<Item = T>) {
        self.arguments.extend(arguments.into_iter().map(Into::into));
    }

    /// A prompt on standard input holds no images, so the agent is told to open them.
    /// `folder_flag` lets it read a folder outside the workspace.
    pub fn point_at_images(&mut self, request: &Request, folder_flag: Option<&str>) {
        let folders: BTreeSet<_> = request
            .images
            .iter()
            .filter_map(|image| image.parent())
            .collect();
        for (flag, folder) in folders
            .into_iter()
            .filter_map(|folder| Some((folder_flag?, folder)))
        {
            self.add([flag.as_ref(), folder.as_os_str()]);
        }
        for image in &request.images {
            self.postscript += &format!(
                "\nOpen this screenshot with your tool for reading files: {}",
                image.display()
            );
        }
    }

    /// Gives the CLI a writable stand-in for `home`, and returns it. `variable` names the parent
    /// of `home`, whose other entries stay in view.
    pub fn stand_in(
        &mut self,
        request: &Request,
        agent: &Agent,
        variable: &str,
        home: &Path,
    ) -> Result<PathBuf> {
        let create = || {
            let beside = std::path::absolute(&request.report)?;
            let parent = TempDir::new_in(beside.parent().unwrap_or(&beside))?;
            let folder = parent.path().join(home.file_name().unwrap_or_default());
            let stand_in = StandIn::create(&agent.needs(&request.env), home, &folder, None)?;
            let siblings = home.parent().and_then(|it| it.read_dir().ok());
            for entry in siblings.into_iter().flatten().flatten() {
                if entry.path() != home {
                    symlink(entry.path(), parent.path().join(entry.file_name()))?;
                }
            }
            anyhow::Ok((folder, stand_in, parent))
        };
        let (folder, stand_in, parent) =
            create().with_context(|| format!("cannot make a stand-in for {}", home.display()))?;
        self.env.push(environment::set(variable, parent.path()));
        self.stand_ins.push((stand_in, parent));
        Ok(folder)
    }

    /// The file for standard input: the brief, or an amended copy.
    fn prompt(&self, request: &Request) -> Result<PathBuf> {
        if self.postscript.is_empty() && !self.escapes_at_signs {
            return Ok(request.brief.clone());
        }
        let brief = fs::read(&request.brief)
            .with_context(|| format!("cannot read {}", request.brief.display()))?;
        let mut prompt = String::from_utf8_lossy(&brief).into_owned() + &self.postscript;
        if self.escapes_at_signs && prompt.contains('@') {
            prompt = prompt.replace('@', r"\@")
                + "\nA backslash was put before each at sign above. Leave it out.";
        }
        write_beside_report(request, "prompt.md", &prompt)
    }
}

/// Writes a file that the agent can read, outside its workspace.
pub(super) fn write_beside_report(
    request: &Request,
    extension: &str,
    text: &str,
) -> Result<PathBuf> {
    let path = std::path::absolute(request.report.with_extension(extension))?;
    write_private(path, text)
}

pub(super) fn write_private(path: PathBuf, text: &str) -> Result<PathBuf> {
    // The agent can write this folder, so what lies there may be a link to a file of the user's.
    report::prepare(&path)?;
    let mut options = fs::File::options();
    let file = options.write(true).create_new(true).mode(0o600).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// The first of its programs that is installed, or else the first.
pub(super) fn program(cli: &dyn Cli, changes: &Env) -> &'static str {
    let (programs, path) = (cli.programs(), environment::value_of("PATH", changes));
    let found = programs
        .iter()
        .find(|name| which::which_in(name, path.as_ref(), ".").is_ok());
    found.unwrap_or(&programs[0])
}

pub(super) fn run(
    cli: &'static dyn Cli,
    agent: &Agent,
    request: &Request,
    cancel: &Cancel,
    on_step: &mut dyn FnMut(Step),
) -> Result<Outcome> {
    let mut launch = cli.launch(request, agent.model.as_deref())?;
    launch.add(&agent.arguments);
    cli.contain(&mut launch, request, agent)?;
    let prompt = launch.prompt(request)?;
    let argv = [vec![program(cli, &request.env).into()], launch.arguments].concat();
    let mut job = request.job(agent, argv, launch.env)?;
    job.stdin = Some(prompt);
    let mut watch = Watch::new(cli);
    let ending = job.watch(cancel, &mut |stream, line| {
        watch.line(stream, line, on_step)
    })?;
    watch.progress.join_pieces(on_step);
    let progress = &watch.progress;
    let (report, answer) = report::read(request, progress.final_message());
    Ok(Outcome {
        ending,
        message: progress.last_words(),
        usage: progress.usage(),
        fault: watch.fault(ending),
        context_overflow: watch.has_overflowed(),
        report,
        answer,
    })
}

pub(super) fn cannot_launch(cli: &dyn Cli, words: &str) -> Fault {
    Fault::Unusable(format!(
        "{} cannot be started: {words}\nhelp: install it with `{}`",
        cli.name(),
        cli.install_command()
    ))
}
