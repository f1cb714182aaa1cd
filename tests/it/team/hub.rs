//! A stateful stand-in for the repository `o/r` on GitHub, with a real bare remote.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tiny_http::{Header, Request, Response};

use super::{Loopback, configure, description};
use crate::support::world::{Finished, World};

pub const TOKEN: &str = "stand-in-token-0123456789";
pub const LONG_AGO: &str = "2020-01-01T00:00:00Z";

pub enum Fault {
    Refuse(u16, &'static [(&'static str, &'static str)], &'static str),
    /// The request takes effect, and the answer is 502.
    LoseAnswer,
    /// The request is handed to the test, and has no effect.
    Hold(Sender<Request>),
}

#[derive(Default)]
pub struct State {
    remote: PathBuf,
    pub is_public: bool,
    /// Pull requests are among them, as on GitHub.
    pub issues: Vec<Value>,
    pub pulls: Vec<Value>,
    pub comments: BTreeMap<u64, Vec<Value>>,
    pub events: BTreeMap<u64, Vec<Value>>,
    pub edited_at: BTreeMap<u64, &'static str>,
    /// Each strikes once, at the first request that has its words.
    pub faults: Vec<(&'static str, Fault)>,
    pub requests: Vec<String>,
}

pub struct Hub {
    pub world: World,
    state: Arc<Mutex<State>>,
    server: Loopback,
}

impl Hub {
    /// A project with `files`, pushed to `origin`.
    pub fn new(files: &[(&str, &str)]) -> Hub {
        let world = World::new();
        files
            .iter()
            .for_each(|(path, text)| world.write(path, text));
        configure(&world, json!({}));
        let remote = world.outside.join("remote.git");
        world.git(&["init", "--quiet", "--bare", remote.to_str().unwrap()]);
        world.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
        world.git(&["push", "--quiet", "origin", "main"]);
        let state = Arc::new(Mutex::new(State {
            remote,
            ..State::default()
        }));
        let served = state.clone();
        let server = Loopback::serve(move |request| served.lock().unwrap().serve(request));
        Hub {
            world,
            state,
            server,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn command(&self, agent: &str, options: &str) -> Command {
        let options: Vec<_> = options.split_whitespace().collect();
        let mut command = self.world.run_command(agent, &options);
        command.env("GITHUB_API_URL", &self.server.url);
        command.env("GH_TOKEN", TOKEN).env("GH_REPO", "o/r");
        command
    }

    pub fn run(&self, agent: &str, options: &str) -> Finished {
        Finished::of(&mut self.command(agent, options))
    }

    /// Git in a colleague's clone.
    pub fn colleague(&self, arguments: &[&str]) -> String {
        if !self.world.outside.join("colleague").exists() {
            self.world
                .git(&["clone", "-q", "../remote.git", "../colleague"]);
        }
        self.world
            .git(&[&["-C", "../colleague"], arguments].concat())
    }
}

impl State {
    /// By the owner.
    pub fn add_issue(&mut self, title: &str, body: &str, labels: &[&str]) -> &mut Value {
        let number = self.issues.len() + 1;
        self.issues.push(json!({
            "number": number,
            "title": title,
            "body": Some(body).filter(|body| !body.is_empty()),
            "state": "open",
            "state_reason": null,
            "labels": Vec::from_iter(labels.iter().map(|name| json!({"name": name}))),
            "author_association": "OWNER",
            "updated_at": LONG_AGO,
            "html_url": format!("https://hub.invalid/o/r/issues/{number}"),
        }));
        &mut self.issues[number - 1]
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(&self.remote);
        let found = Finished::of(git.args(["rev-parse", "--verify", branch]));
        (found.code == Some(0)).then(|| found.stdout.trim().into())
    }

    pub fn writes(&self) -> usize {
        let requests = self.requests.iter();
        requests.filter(|it| !it.starts_with("GET")).count()
    }

    fn serve(&mut self, mut request: Request) {
        let line = format!("{} {}", request.method(), request.url());
        self.requests.push(line.clone());
        let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let header = |name| {
            let found = request.headers().iter().find(|it| it.field.equiv(name));
            found.map_or(String::new(), |it| it.value.to_string())
        };
        assert!(header("User-Agent").starts_with("ralph/"));
        let (host, authorization) = (header("Host"), header("Authorization"));
        let fault = self.faults.iter().position(|(at, _)| line.contains(at));
        let mut headers = Vec::new();
        let (status, answer) = match fault.map(|index| self.faults.remove(index).1) {
            _ if authorization != format!("Bearer {TOKEN}") => {
                (401, json!({"message": "Bad credentials"}))
            }
            Some(Fault::Hold(test)) => return test.send(request).unwrap(),
            Some(Fault::Refuse(status, more, message)) => {
                headers.extend(more.iter().map(|it| (it.0, it.1.to_owned())));
                (status, json!({"message": message}))
            }
            fault => {
                let (status, answer, next) = self.answer(&line, &body);
                let link = |page| {
                    let url = request.url().split("&page=").next().unwrap();
                    format!(
                        r#"<http://{host}{url}&page=1>; rel="first", <http://{host}{url}&page={page}>; rel="next""#
                    )
                };
                headers.extend(next.map(|page| ("Link", link(page))));
                (fault.map_or(status, |_| 502), answer)
            }
        };
        let mut response = Response::from_string(answer.to_string()).with_status_code(status);
        for (name, value) in headers {
            response.add_header(Header::from_bytes(name, value).unwrap());
        }
        request.respond(response).unwrap();
    }

    /// The status, the body and the next page.
    fn answer(&mut self, line: &str, body: &Value) -> (u16, Value, Option<usize>) {
        if line == "POST /graphql" {
            let time = self
                .edited_at
                .get(&body["variables"]["number"].as_u64().unwrap());
            let data = json!({"repository": {"issue": {"lastEditedAt": time}}});
            return (200, json!({"data": data}), None);
        }
        let (route, query) = line.split_once('?').unwrap_or((line, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let decoded = |value| percent_decode_str(value).decode_utf8_lossy().into();
        let query: HashMap<String, String> = pairs.map(|(k, v)| (k.into(), decoded(v))).collect();
        let operation = description::check_request(route, &query, body);
        let mut answer = match self.act(route, &query, body) {
            Ok(answer) => answer,
            Err(status) => return (status, json!({"message": "Refused"}), None),
        };
        description::check(&answer, &operation["response"], route);
        let number =
            |name: &str, default| query.get(name).map_or(default, |it| it.parse().unwrap());
        let (page, size): (usize, usize) = (number("page", 1), number("per_page", 30).min(100));
        let mut next = None;
        if let Some(items) = answer.as_array() {
            next = (items.len() > page * size).then_some(page + 1);
            answer = items
                .iter()
                .skip((page - 1) * size)
                .take(size)
                .cloned()
                .collect();
        }
        (operation["status"].as_u64().unwrap() as u16, answer, next)
    }

    fn act(
        &mut self,
        route: &str,
        query: &HashMap<String, String>,
        body: &Value,
    ) -> Result<Value, u16> {
        let (method, rest) = route.split_once(" /repos/o/r").ok_or(404_u16)?;
        let parts: Vec<_> = rest.split('/').skip(1).collect();
        let number: u64 = parts.get(1).and_then(|it| it.parse().ok()).unwrap_or(0);
        let state = query.get("state").map_or("open", String::as_str);
        let is_listed = |item: &&Value| state == "all" || item["state"] == state;
        let text = |name: &str| body[name].as_str().unwrap_or_default();
        Ok(match (method, &parts[..]) {
            ("GET", []) => json!({"default_branch": "main", "private": !self.is_public}),
            ("GET", ["issues"]) => {
                let has_label = |issue: &&Value| {
                    let labels = issue["labels"].as_array().unwrap();
                    (query.get("labels")).is_none_or(|it| labels.contains(&json!({"name": it})))
                };
                self.issues
                    .iter()
                    .filter(is_listed)
                    .filter(has_label)
                    .cloned()
                    .collect()
            }
            ("POST", ["issues"]) => {
                let label = body["labels"][0].as_str().unwrap();
                self.add_issue(text("title"), text("body"), &[label])
                    .clone()
            }
            (_, ["issues", _]) => changed(&mut self.issues, number, body)?,
            ("GET", ["issues", _, "events"]) => json!(self.events.entry(number).or_default()),
            ("GET", ["issues", _, "comments"]) => json!(self.comments.entry(number).or_default()),
            ("POST", ["issues", _, "comments"]) => {
                self.comments.entry(number).or_default().push(body.clone());
                body.clone()
            }
            ("GET", ["collaborators", login, _]) => {
                let role = if *login == "owner" { "admin" } else { "read" };
                json!({"permission": role, "role_name": role})
            }
            ("GET", ["pulls"]) => {
                let branch = query["head"].strip_prefix("o:").unwrap();
                let pulls = self.pulls.iter().filter(is_listed);
                pulls
                    .filter(|it| it["head"]["ref"] == branch)
                    .cloned()
                    .collect()
            }
            ("POST", ["pulls"]) => {
                let side = |name| Some(json!({"ref": text(name), "sha": self.tip(text(name))?}));
                let (head, base) = side("head").zip(side("base")).ok_or(422_u16)?;
                let mut open = self.pulls.iter().filter(is_listed);
                if open.any(|pull| pull["head"]["ref"] == head["ref"]) {
                    return Err(422);
                }
                let issue = self.add_issue(text("title"), text("body"), &[]);
                issue["pull_request"] = json!({});
                let pull = json!({
                    "number": issue["number"],
                    "html_url": format!("https://hub.invalid/o/r/pull/{}", issue["number"]),
                    "state": "open",
                    "title": body["title"],
                    "body": body["body"],
                    "draft": body["draft"],
                    "head": head,
                    "base": base,
                });
                self.pulls.push(pull.clone());
                pull
            }
            ("PATCH", ["pulls", _]) => changed(&mut self.pulls, number, body)?,
            _ => return Err(404),
        })
    }
}

fn changed(items: &mut [Value], number: u64, changes: &Value) -> Result<Value, u16> {
    let item = items.iter_mut().find(|item| item["number"] == number);
    let item = item.ok_or(404_u16)?;
    for (name, value) in changes.as_object().into_iter().flatten() {
        match name.as_str() {
            "base" => item["base"]["ref"] = value.clone(),
            name => item[name] = value.clone(),
        }
    }
    Ok(item.clone())
}
