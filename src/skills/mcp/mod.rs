//! mcp-tool-manager: lists and health-checks the project's MCP servers, calls their tools, and
//! switches one between live, recording and replay.

mod entries;
mod relay;
mod tape;

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{Answer, Arguments, BuiltIn, Context, Declared, Needs, Workbench};
use crate::engine::McpServer;
use crate::process::{self, Cancelled, Ending, Flow, Job, Stream};
use crate::{scan, text};
pub use entries::Mode;
use entries::{Entries, Entry};
pub use relay::relay;

pub const SKILL: BuiltIn = BuiltIn {
    name: "mcp-tool-manager",
    summary: "Lists and health-checks the servers of .mcp.json; switches one between live, record and replay",
    arguments: &[
        Declared::optional("action", "list, check, call, live, record or replay").or("check"),
        Declared::optional("server", "The one server to act on"),
        Declared::optional("tool", "For call: the tool's name"),
        Declared::optional("input", "For call: its arguments, as a JSON object").or("{}"),
        Declared::optional("wait", "The seconds that a server has to answer").or("30"),
    ],
    is_for_agents: false,
    run,
};

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let action = arguments.choice(
        "action",
        &["list", "check", "call", "live", "record", "replay"],
    )?;
    let mode = clap::ValueEnum::from_str(action, false).ok();
    let is_for_all = arguments.get("server").is_none() && ["list", "check"].contains(&action);
    let Some(entries) = Entries::find(&context.dir())?.filter(|it| !it.all.is_empty()) else {
        const NONE: &str = "the project has no MCP servers";
        ensure!(is_for_all, "{NONE}\nhelp: declare them in .mcp.json");
        return Answer::new(true, NONE, json!({"servers": []}));
    };
    let chosen = match (arguments.get("server"), &entries.all[..]) {
        _ if is_for_all => entries.all.iter().collect(),
        (None, [only]) => vec![only],
        (name, _) => vec![entries.get(name.unwrap_or_default())?],
    };
    if let Some(mode) = mode {
        return switch(&entries, chosen[0], mode);
    }
    if action == "list" {
        return list(&chosen);
    }
    let wait = Duration::from_secs(arguments.number("wait", 1..=3600)?);
    context.on_files(Needs::Dependencies, |bench| {
        let client = Client {
            context,
            bench,
            wait,
        };
        match action {
            "call" => client.call(chosen[0], arguments),
            _ => client.check(&chosen),
        }
    })
}

fn refusal(request: &Value, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": message}})
}

fn switch(entries: &Entries, entry: &Entry, mode: Mode) -> Result<Answer> {
    let name = &entry.name;
    ensure!(
        mode != Mode::Replay || !tape::read(&entry.tape).is_empty(),
        "nothing of {name} has been recorded\nhelp: switch it to record, and use it once"
    );
    entries.switch(entry, mode)?;
    let tape = entry.tape.display();
    let text = match mode {
        Mode::Live => format!("{name} is live"),
        Mode::Record => format!("{name} is live, and its answers go to {tape}"),
        Mode::Replay => {
            format!("{name} answers from {tape}; commit that file, so that runs have it")
        }
    };
    Answer::new(true, text, json!({"server": name, "mode": mode}))
}

fn list(entries: &[&Entry]) -> Result<Answer> {
    let (mut lines, mut servers) = (Vec::new(), Vec::new());
    for entry in entries {
        let target = match entry.server() {
            Ok(McpServer::Local { command, args, .. }) => [vec![command], args].concat().join(" "),
            Ok(McpServer::Remote { url, .. }) => url,
            Err(error) => error.to_string(),
        };
        let (name, target) = (&entry.name, scan::hide(&target));
        let mode = if entry.is_disabled() {
            "disabled"
        } else {
            entry.mode.name()
        };
        lines.push(text::one_line(&format!("{name} ({mode}): {target}")));
        let recorded = tape::read(&entry.tape).len();
        servers.push(json!({"name": name, "mode": mode, "target": target, "recorded": recorded}));
    }
    Answer::new(true, lines.join("\n"), json!({"servers": servers}))
}

/// Talks to servers through the relay, in the sandbox.
struct Client<'a> {
    context: &'a Context,
    bench: &'a Workbench<'a>,
    wait: Duration,
}

impl Client<'_> {
    fn check(&self, entries: &[&Entry]) -> Result<Answer> {
        let (mut lines, mut servers) = (Vec::new(), Vec::new());
        for entry in entries.iter().filter(|entry| !entry.is_disabled()) {
            let (name, mode) = (&entry.name, entry.mode.name());
            let (tools, problem) = match self.ask(entry, "tools/list", json!({}))? {
                Ok(result) => (
                    result["tools"].as_array().cloned().unwrap_or_default(),
                    None,
                ),
                Err(problem) => (Vec::new(), Some(problem)),
            };
            let tools: Vec<_> = tools.iter().filter_map(|it| it["name"].as_str()).collect();
            let state = match &problem {
                Some(problem) => format!("is not healthy: {problem}"),
                None if tools.is_empty() => "is healthy, and has no tools".into(),
                None => format!("is healthy: {}", text::some_of(&tools, 20)),
            };
            lines.push(format!("{name} ({mode}) {state}"));
            servers.push(json!({"name": name, "mode": mode, "tools": tools, "problem": problem}));
        }
        let is_healthy = servers.iter().all(|server| server["problem"].is_null());
        Answer::new(is_healthy, lines.join("\n"), json!({"servers": servers}))
    }

    fn call(&self, entry: &Entry, arguments: &Arguments) -> Result<Answer> {
        let tool =
            (arguments.get("tool")).context("no tool is named\nhelp: add --arg tool=NAME")?;
        let input: serde_json::Map<_, _> =
            serde_json::from_str(arguments.text("input")).map_err(|error| {
                anyhow!(
                    "input is no JSON object: {error}\nhelp: write one such as {{\"query\": \"x\"}}"
                )
            })?;
        match self.ask(
            entry,
            "tools/call",
            json!({"name": tool, "arguments": input}),
        )? {
            Ok(result) => {
                let parts = result["content"].as_array().into_iter().flatten();
                let texts: Vec<_> = parts.filter_map(|part| part["text"].as_str()).collect();
                Answer::new(result["isError"] != true, texts.join("\n"), &result)
            }
            Err(problem) => Answer::new(false, &problem, json!({"problem": problem})),
        }
    }

    /// Shakes hands and makes one request. The inner error is the server's.
    fn ask(&self, entry: &Entry, method: &str, params: Value) -> Result<Result<Value, String>> {
        let client = json!({"name": "ralph", "version": env!("CARGO_PKG_VERSION")});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let requests = [
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            json!({"jsonrpc": "2.0", "id": 2, "method": method, "params": params}),
        ];
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        let responses = match entry.mode {
            Mode::Replay => {
                let recorded = tape::read(&entry.tape);
                Ok(Vec::from_iter(
                    requests.iter().map(|it| tape::answer(&recorded, it)),
                ))
            }
            _ => self.exchange(
                entry,
                &format!("{}\n{ready}\n{}\n", requests[0], requests[1]),
            )?,
        };
        let responses = match responses {
            Ok(responses) => responses,
            Err(problem) => return Ok(Err(problem)),
        };
        // The relay is confined, and cannot write to the checkout itself.
        for (request, response) in requests.iter().zip(&responses) {
            if entry.mode == Mode::Record {
                tape::record(&entry.tape, request, response)?;
            }
        }
        let mut errors = responses.iter().map(|response| &response["error"]);
        let lacks_tools = responses[0]["result"]["capabilities"]["tools"].is_null();
        Ok(match errors.position(|error| !error.is_null()) {
            Some(1) if lacks_tools && method == "tools/list" => Ok(Value::Null),
            Some(index) => Err(text::headline(
                &responses[index]["error"]["message"].to_string(),
                500,
            )),
            None => Ok(responses[1]["result"].clone()),
        })
    }

    /// The two responses to `messages`.
    fn exchange(&self, entry: &Entry, messages: &str) -> Result<Result<Vec<Value>, String>> {
        let input = self.context.scratch()?.join("messages");
        std::fs::write(&input, messages)?;
        let relay = ["mcp-relay", "live", "--", &entry.name].map(Into::into);
        let program = process::own_program()?;
        let job = Job {
            argv: [program.into()].into_iter().chain(relay).collect(),
            stdin: Some(input),
            timeout: self.wait,
            ..self.bench.job("", &self.context.place.package)
        };
        let (mut responses, mut complaints) = (Vec::new(), Vec::new());
        let ending = job.watch(&self.context.cancel, &mut |stream, line| {
            match stream {
                Stream::Stdout => responses.extend(serde_json::from_str::<Value>(line)),
                Stream::Stderr => complaints.push(text::headline(&scan::hide(line), 300)),
            }
            complaints.drain(..complaints.len().saturating_sub(4));
            Flow::Continue
        })?;
        Ok(match ending {
            Ending::Cancelled => bail!(Cancelled),
            _ if responses.len() == 2 => Ok(responses),
            Ending::TimedOut => Err(format!("no answer in {} s", self.wait.as_secs())),
            _ if complaints.is_empty() => Err("its answer cannot be read".into()),
            _ => Err(complaints.join("\n  ").replace("error: ", "")),
        })
    }
}
