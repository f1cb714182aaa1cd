//! Stands between an MCP client and a server, or in the server's place.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::entries::{Entries, Mode};
use super::{refusal, tape};
use crate::engine::McpServer;

const HTTP_LIMIT: Duration = Duration::from_mins(10);
const BODY_LIMIT: u64 = 64 << 20;

/// Answers the requests on standard input, one at a time, until it ends.
pub fn relay(mode: Mode, name: &str) -> Result<()> {
    let entries = Entries::find(&std::env::current_dir()?)?
        .context("found no .mcp.json\nhelp: start the client in the project's folder")?;
    let entry = entries.get(name)?;
    let (mut server, recorded) = match mode {
        Mode::Replay => (None, tape::read(&entry.tape)),
        _ => (Some(Upstream::open(entry.server()?)?), Vec::new()),
    };
    for line in std::io::stdin().lines() {
        let message: Value = serde_json::from_str(&line?).unwrap_or_default();
        if !message["method"].is_string() {
            continue;
        }
        let response = match &mut server {
            Some(server) => server.send(&message)?,
            None => (!message["id"].is_null()).then(|| tape::answer(&recorded, &message)),
        };
        if let Some(response) = response {
            if mode == Mode::Record {
                tape::record(&entry.tape, &message, &response)?;
            }
            writeln!(std::io::stdout(), "{response}")?;
        }
    }
    Ok(())
}

enum Upstream {
    Local {
        child: Child,
        input: ChildStdin,
        output: BufReader<ChildStdout>,
    },
    Remote {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

impl Upstream {
    fn open(server: McpServer) -> Result<Upstream> {
        match server.expanded(&Vec::new()) {
            McpServer::Local { command, args, env } => {
                let mut process = Command::new(&command);
                process.args(args).envs(env);
                let child = process.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
                let mut child = child.with_context(|| format!("cannot start {command}"))?;
                Ok(Upstream::Local {
                    input: child.stdin.take().expect("it is piped"),
                    output: BufReader::new(child.stdout.take().expect("it is piped")),
                    child,
                })
            }
            McpServer::Remote { transport, .. } if transport == "sse" => {
                bail!(
                    "the older SSE transport is not supported\nhelp: use the server's \"http\" address"
                )
            }
            McpServer::Remote { url, headers, .. } => Ok(Upstream::Remote { url, headers }),
        }
    }

    /// The response, unless `message` is a notification.
    fn send(&mut self, message: &Value) -> Result<Option<Value>> {
        let id = &message["id"];
        let is_response = |reply: &Value| reply["id"] == *id && reply["method"].is_null();
        match self {
            Upstream::Local { input, output, .. } => {
                const ENDED: &str = "the server ended without an answer";
                input
                    .write_all(format!("{message}\n").as_bytes())
                    .ok()
                    .context(ENDED)?;
                if id.is_null() {
                    return Ok(None);
                }
                for line in output.lines() {
                    let reply: Value = serde_json::from_str(&line?).unwrap_or_default();
                    if is_response(&reply) {
                        return Ok(Some(reply));
                    }
                    // What a server asks of its client could not be replayed.
                    if reply["method"].is_string() && !reply["id"].is_null() {
                        writeln!(input, "{}", refusal(&reply, "the relay takes no requests"))?;
                    }
                }
                bail!(ENDED)
            }
            Upstream::Remote { url, headers } => {
                let mut request = (crate::http::agent(url, HTTP_LIMIT, 0).post(&*url))
                    .header("Content-Type", "application/json")
                    .header("Accept", "application/json, text/event-stream");
                for (name, value) in headers.iter() {
                    request = request.header(name, value);
                }
                let response = request.send(message.to_string());
                let (head, body) = response.context("cannot reach the server")?.into_parts();
                ensure!(
                    head.status.is_success(),
                    "the server answered {}",
                    head.status
                );
                let header = |name| head.headers.get(name)?.to_str().ok();
                let session = header("mcp-session-id");
                headers.extend(session.map(|it| ("Mcp-Session-Id".into(), it.into())));
                if id.is_null() {
                    return Ok(None);
                }
                let body = BufReader::new(body.into_reader().take(BODY_LIMIT));
                let reply =
                    match header("content-type").is_some_and(|it| it.contains("event-stream")) {
                        true => events(body).find(is_response),
                        false => serde_json::from_reader(body).ok().filter(is_response),
                    };
                let reply = reply.context("the server's answer is not MCP")?;
                if let Value::String(version) = &reply["result"]["protocolVersion"] {
                    headers.insert("MCP-Protocol-Version".into(), version.clone());
                }
                Ok(Some(reply))
            }
        }
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        if let Upstream::Local { child, .. } = self {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// The data of each server-sent event.
fn events(stream: impl BufRead) -> impl Iterator<Item = Value> {
    let mut data = String::new();
    let lines = stream.lines().map_while(Result::ok).chain([String::new()]);
    lines.filter_map(move |line| {
        data += line.strip_prefix("data:").unwrap_or_default();
        let is_over = line.is_empty();
        is_over.then(|| serde_json::from_str(&std::mem::take(&mut data)).unwrap_or(json!({})))
    })
}
