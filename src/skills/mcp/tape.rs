//! A server's recorded answers, one JSON line each, without secrets.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::refusal;
use crate::scan;

pub fn record(tape: &Path, request: &Value, response: &Value) -> Result<()> {
    let line = json!({"request": question(request), "response": masked(response)});
    (tape.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| File::options().create(true).append(true).open(tape))
        .and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()))
        .with_context(|| format!("cannot write {}", tape.display()))
}

pub fn read(tape: &Path) -> Vec<Value> {
    let text = fs::read_to_string(tape).unwrap_or_default();
    let lines = text.lines().map(serde_json::from_str::<Value>);
    lines
        .flatten()
        .filter(|it| it["response"].is_object())
        .collect()
}

/// The latest answer to the same request, or else an error.
pub fn answer(recorded: &[Value], request: &Value) -> Value {
    let asked = question(request);
    let mut response = match recorded.iter().rfind(|line| line["request"] == asked) {
        Some(line) => line["response"].clone(),
        None if request["method"] == "ping" => json!({"jsonrpc": "2.0", "result": {}}),
        None => refusal(
            request,
            "the server is in replay mode, and this request was not recorded",
        ),
    };
    response["id"] = request["id"].clone();
    response
}

/// A request without what differs from one client or call to the next.
fn question(request: &Value) -> Value {
    let params = request["params"]
        .as_object()
        .filter(|_| request["method"] != "initialize");
    let mut params = params.cloned().unwrap_or_default();
    params.remove("_meta");
    json!({"method": request["method"], "params": masked(&params.into())})
}

fn masked(value: &Value) -> Value {
    let mut value = value.clone();
    crate::text::map_strings(&mut value, &|text| scan::hide(text).into());
    value
}
