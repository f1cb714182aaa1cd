//! The program that an engine runs before each command, and the socket on which Ralph answers it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use crate::process::{Pause, own_program};
use crate::sandbox::{RunFolder, relay};
use crate::text;

const FLAG: &str = "--judge-a-command";
/// The one exit code that every engine takes for a refusal.
const REFUSED: u8 = 2;
const ALLOWED: &str = "allowed";
/// In lower case. Other tools may have a `command` that is no shell code.
#[rustfmt::skip]
const SHELL_TOOLS: &[&str] = &[
    "bash", "exec_command", "local_shell", "monitor", "powershell", "run_shell_command", "shell",
    "shell_command",
];
const LONGEST_COMMAND: usize = 1 << 20;
const MOST_CALLERS: usize = 64;
/// For a caller to send its command, and between one time limit and the next.
const MARGIN: Duration = Duration::from_secs(30);

/// What an engine must run before each tool call, with the call as JSON on standard input.
#[derive(Clone, Debug)]
pub struct Hook {
    /// For `sh -c`. It exits with 0, or else with 2 and a reason on standard error.
    pub command: String,
    /// An engine allows the call if its own limit passes, so the hook gives up before this.
    pub timeout: Duration,
    /// For the agent's job.
    pub pause: Pause,
}

/// Call this early in `main`. If the process was started as a hook, it does that work and returns
/// the code to exit with.
pub fn hook_main() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    arguments.next().filter(|flag| flag == FLAG)?;
    let socket = PathBuf::from(arguments.next()?);
    let limit = Duration::from_secs(arguments.next()?.to_str()?.parse().ok()?);
    let Err(error) = ask(&socket, limit) else {
        return Some(ExitCode::SUCCESS);
    };
    let _ = writeln!(io::stderr(), "{error:#}");
    Some(REFUSED.into())
}

fn ask(socket: &Path, limit: Duration) -> Result<()> {
    let call: Value = serde_json::from_reader(io::stdin().lock())
        .context("the hook expects {\"tool_input\": {\"command\": …}} on standard input")?;
    let tool = call["tool_name"].as_str().unwrap_or("bash").to_lowercase();
    if !SHELL_TOOLS.contains(&tool.as_str()) {
        return Ok(());
    }
    let command = match &call["tool_input"]["command"] {
        Value::String(command) => command.clone(),
        Value::Array(words) => {
            let words = words.iter().filter_map(Value::as_str).map(text::quoted);
            words.collect::<Vec<_>>().join(" ")
        }
        _ => bail!("the call has no tool_input.command"),
    };
    let exchange = || {
        let mut ralph = UnixStream::connect(socket)?;
        ralph.set_read_timeout(Some(limit))?;
        ralph.write_all(command.as_bytes())?;
        ralph.shutdown(Shutdown::Write)?;
        io::read_to_string(ralph)
    };
    match exchange().context("Ralph gave no answer")? {
        answer if answer == ALLOWED => Ok(()),
        reason => Err(anyhow!(reason)),
    }
}

/// Ralph's end, for one agent.
pub struct HookServer {
    pub hook: Hook,
    pub socket: PathBuf,
    listener: UnixListener,
}

impl HookServer {
    /// `patience` is the longest that an answer may take.
    pub fn open(folder: &RunFolder, patience: Duration) -> Result<HookServer> {
        let socket = folder.path().join("hook");
        // The last agent's.
        let _ = std::fs::remove_file(&socket);
        let listener = UnixListener::bind(&socket).context("cannot listen for the hook")?;
        let [program, address] =
            [&own_program()?, &socket].map(|path| text::quoted(&path.to_string_lossy()));
        let limit = (patience + MARGIN).as_secs();
        // A hook that is missing, crashes or refuses in silence would allow the command.
        let refusal =
            format!("{{ echo 'Ralph did not let this command run.' >&2; exit {REFUSED}; }}");
        Ok(HookServer {
            hook: Hook {
                command: format!("{program} {FLAG} {address} {limit} || {refusal}"),
                timeout: patience + 2 * MARGIN,
                pause: Pause::default(),
            },
            socket,
            listener,
        })
    }

    /// Has `decide` allow each command or give a reason against it, for as long as `work` runs.
    pub fn serve<T>(
        &self,
        decide: &(dyn Fn(&str) -> Result<(), String> + Sync),
        work: impl FnOnce() -> T,
    ) -> T {
        let (is_over, callers) = (&AtomicBool::new(false), &AtomicUsize::new(0));
        thread::scope(|scope| {
            scope.spawn(move || {
                let clients = self
                    .listener
                    .incoming()
                    .take_while(|_| !is_over.load(Ordering::SeqCst));
                for client in clients.inspect(relay::pause_on_error) {
                    if let Ok(client) = client
                        && callers.load(Ordering::SeqCst) < MOST_CALLERS
                    {
                        callers.fetch_add(1, Ordering::SeqCst);
                        scope.spawn(move || {
                            let _ = answer(&client, decide);
                            callers.fetch_sub(1, Ordering::SeqCst);
                        });
                    }
                }
            });
            let _closing = Closing(self, is_over);
            work()
        })
    }
}

/// Ends the listening thread, after a panic too.
struct Closing<'a>(&'a HookServer, &'a AtomicBool);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.1.store(true, Ordering::SeqCst);
        // The first wakes it on macOS, and the second on Linux even if the socket's file is gone.
        let _ = UnixStream::connect(&self.0.socket);
        let _ = rustix::net::shutdown(&self.0.listener, rustix::net::Shutdown::Both);
    }
}

fn answer(mut client: &UnixStream, decide: &dyn Fn(&str) -> Result<(), String>) -> io::Result<()> {
    client.set_read_timeout(Some(MARGIN))?;
    let command = io::read_to_string(client.take(LONGEST_COMMAND as u64))?;
    let decision = match command.len() {
        LONGEST_COMMAND => Err("the command is over 1 MB long".into()),
        _ => decide(&command),
    };
    client.write_all(decision.err().as_deref().unwrap_or(ALLOWED).as_bytes())
}
