//! Turns the events of one page load into faults, and decides which of them are the app's.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::{Captures, Regex};
use serde_json::Value;

use super::address::Address;
use super::problem::PAGE_FAULT;

const MOST_FAULTS: usize = 100;
const MOST_NAVIGATIONS: u32 = 20;

pub struct Fault {
    pub text: String,
    /// Where in the code it arose, for the log.
    pub detail: String,
    /// False for a warning.
    pub blocks: bool,
}

#[derive(Default)]
struct Request {
    url: String,
    /// The protocol's resource type, such as `Script`.
    kind: String,
    /// It is for the document in the tab itself.
    is_page: bool,
    /// A script that the page cannot do without, unlike an `async` one that counts visitors.
    is_vital: bool,
    has_response: bool,
}

pub struct Observer<'a> {
    address: &'a Address,
    main_frame: Value,
    /// When the current document finished loading.
    pub loaded: Option<Instant>,
    /// The width at which the page drew nothing.
    pub blank_at: Option<&'static str>,
    last_request: Instant,
    navigations: u32,
    crashed: bool,
    is_missing: bool,
    /// Where the tab is, or is going.
    url: String,
    pending: BTreeMap<String, Request>,
    /// Requests that another host never answered.
    unreachable: Vec<Request>,
    /// The script contexts of other hosts' frames.
    foreign_contexts: HashSet<Option<u64>>,
    /// What is wrong with the page as a whole, which makes everything else on it noise.
    page_fault: Option<String>,
    faults: Vec<Fault>,
}

impl<'a> Observer<'a> {
    pub fn new(address: &'a Address, main_frame: Value) -> Self {
        Observer {
            address,
            main_frame,
            loaded: None,
            blank_at: None,
            last_request: Instant::now(),
            navigations: 0,
            crashed: false,
            is_missing: false,
            url: String::new(),
            pending: BTreeMap::new(),
            unreachable: Vec::new(),
            foreign_contexts: HashSet::new(),
            page_fault: None,
            faults: Vec::new(),
        }
    }

    pub fn see(&mut self, event: &str, params: &Value) {
        let id = text(&params["requestId"]);
        match event {
            "Inspector.targetCrashed" => {
                self.crashed = true;
                self.fail_page("crashed");
            }
            "Page.loadEventFired" if self.navigations > 0 => {
                self.loaded = Some(Instant::now());
                self.last_request = Instant::now();
            }
            "Page.frameStoppedLoading" if params["frameId"] == self.main_frame => {
                // No load event follows a navigation that a script called off.
                self.loaded = self.loaded.or((self.navigations > 0).then(Instant::now));
            }
            "Network.requestWillBeSent" => self.request_started(id, params),
            "Network.webSocketCreated" => {
                let request = Request {
                    url: text(&params["url"]).into(),
                    kind: "WebSocket".into(),
                    ..Request::default()
                };
                self.pending.insert(id.into(), request);
            }
            "Network.responseReceived" => self.response(id, &params["response"]),
            "Network.loadingFailed" if params["canceled"] != true => {
                let reasons = [&params["errorText"], &params["blockedReason"]];
                let reason = reasons.map(text).into_iter().find(|text| !text.is_empty());
                self.request_failed(id, reason.unwrap_or("blocked"));
            }
            "Network.webSocketFrameError" => self.request_failed(id, text(&params["errorMessage"])),
            "Network.loadingFinished" | "Network.loadingFailed" | "Network.webSocketClosed" => {
                self.finish(id);
            }
            "Runtime.executionContextsCleared" => self.foreign_contexts.clear(),
            "Runtime.executionContextCreated" => {
                let context = &params["context"];
                if self.address.is_foreign(text(&context["origin"])) {
                    self.foreign_contexts.insert(context["id"].as_u64());
                }
            }
            "Runtime.exceptionThrown" => self.exception(&params["exceptionDetails"]),
            "Runtime.consoleAPICalled" if matches!(text(&params["type"]), "error" | "assert") => {
                let message = console_message(&params["args"]);
                self.script_fault(format!("console error: {message}"), params);
            }
            "Log.entryAdded" => self.browser_message(&params["entry"]),
            _ => {}
        }
    }

    /// No amount of waiting will show this page.
    pub fn is_hopeless(&self) -> bool {
        self.crashed || self.navigations > MOST_NAVIGATIONS
    }

    pub fn page_exists(&self) -> bool {
        !self.is_missing
    }

    /// How long the page has had no request under way, leaving out streams, which never end.
    pub fn quiet_for(&self) -> Duration {
        match self.pending.values().all(Request::is_stream) {
            true => self.last_request.elapsed(),
            false => Duration::ZERO,
        }
    }

    /// Keeps the first reason, which is the cause of the others.
    pub fn fail_page(&mut self, reason: &str) {
        self.page_fault.get_or_insert_with(|| reason.into());
    }

    pub fn navigation_failed(&mut self, error: &str) {
        self.fail_page(&format!("did not load: {error}"));
    }

    pub fn warn(&mut self, text: String) {
        self.record(text, String::new(), false);
    }

    pub fn into_faults(mut self) -> Vec<Fault> {
        if self.address.is_foreign(&self.url) {
            self.faults
                .iter_mut()
                .for_each(|fault| fault.blocks = false);
            let left = page_fault("leads to another host, so it was not checked", false);
            self.faults.insert(0, left);
            return self.faults;
        }
        if let Some(reason) = &self.page_fault {
            return vec![page_fault(reason, true)];
        }
        if self.loaded.is_none() {
            self.faults
                .push(page_fault("never finished loading", false));
            // A firewall that drops packets leaves requests open instead of failing them.
            let open = self
                .pending
                .into_values()
                .filter(|request| !request.has_response);
            self.unreachable
                .extend(open.filter(|request| self.address.is_foreign(&request.url)));
        }
        for fault in &mut self.faults {
            fault.blocks &= !self
                .unreachable
                .iter()
                .any(|request| request.explains(&fault.text));
        }
        if let Some(width) = self.blank_at {
            let is_excused = self.unreachable.iter().any(|request| request.is_vital);
            let blank = format!("is blank at {width} width");
            self.faults.push(page_fault(&blank, !is_excused));
        }
        self.faults
    }

    fn request_started(&mut self, id: &str, params: &Value) {
        let (request, kind) = (&params["request"], text(&params["type"]));
        let request = Request {
            url: text(&request["url"]).into(),
            kind: kind.into(),
            is_page: kind == "Document" && params["frameId"] == self.main_frame,
            is_vital: kind == "Script" && !text(&request["initialPriority"]).ends_with("Low"),
            has_response: false,
        };
        if request.is_page {
            self.loaded = None;
            if self.url == request.url {
                // A development server reloads a page once it has caught up. Real faults recur.
                self.faults.clear();
            }
            self.url.clone_from(&request.url);
            self.pending.clear();
            // The browser has its own limit on a server's redirects.
            self.navigations += u32::from(params["redirectResponse"].is_null());
            if self.is_hopeless() {
                self.fail_page("redirects or reloads without end");
            }
        }
        self.last_request = Instant::now();
        self.pending.insert(id.into(), request);
    }

    fn response(&mut self, id: &str, response: &Value) {
        let Some(request) = self.pending.get_mut(id) else {
            return;
        };
        request.has_response = true;
        match response["status"].as_u64() {
            Some(status @ 400..) => {
                self.is_missing |= request.is_page && status == 404;
                self.request_failed(id, &format!("status {status}"));
            }
            // A fetch whose body nobody reads is never reported as finished.
            _ if request.kind == "Fetch" => drop(self.finish(id)),
            _ => {}
        }
    }

    fn request_failed(&mut self, id: &str, reason: &str) {
        let Some(request) = self.finish(id).filter(|request| !request.is_favicon()) else {
            return;
        };
        let is_foreign = self.address.is_foreign(&request.url);
        if request.is_page && !is_foreign {
            return self.navigation_failed(reason);
        }
        let text = format!("request for {} failed: {reason}", request.url);
        if self.record(text, String::new(), !is_foreign) && is_foreign && !request.has_response {
            self.unreachable.push(request);
        }
    }

    fn finish(&mut self, id: &str) -> Option<Request> {
        let request = self.pending.remove(id)?;
        self.last_request = Instant::now();
        Some(request)
    }

    fn exception(&mut self, details: &Value) {
        let mut message = match details.get("exception") {
            Some(exception) => format!("uncaught {}", describe(exception)),
            None => text(&details["text"]).into(),
        };
        // "Unexpected token" says nothing without the file.
        if details["exception"]["className"] == "SyntaxError" && details["stackTrace"].is_null() {
            message = format!("{message} in {}", text(&details["url"]));
        }
        self.script_fault(message, details);
    }

    /// What the browser itself writes to the console, such as a refusal to run a script.
    fn browser_message(&mut self, entry: &Value) {
        let message = text(&entry["text"]);
        let is_failed_request = entry["source"] == "network" || message.contains("CORS policy");
        if entry["level"] == "error" && !is_failed_request {
            self.script_fault(format!("console error: {message}"), entry);
        }
    }

    fn script_fault(&mut self, message: String, event: &Value) {
        let place = event["stackTrace"]["callFrames"].get(0).unwrap_or(event);
        let detail = match (place["url"].as_str(), place["lineNumber"].as_u64()) {
            (Some(url), Some(line)) => format!("    from {url}:{}", line + 1),
            _ => String::new(),
        };
        let context = event["executionContextId"].as_u64();
        self.record(message, detail, !self.foreign_contexts.contains(&context));
    }

    /// Returns whether the fault was kept. Warnings never crowd out problems.
    fn record(&mut self, text: String, detail: String, blocks: bool) -> bool {
        let alike = || self.faults.iter().filter(|fault| fault.blocks == blocks);
        let is_kept = alike().count() < MOST_FAULTS && alike().all(|fault| fault.text != text);
        if is_kept {
            self.faults.push(Fault {
                text,
                detail,
                blocks,
            });
        }
        is_kept
    }
}

impl Request {
    fn is_stream(&self) -> bool {
        matches!(&*self.kind, "EventSource" | "Media" | "WebSocket")
    }

    /// The browser fetches icons on its own account, so they have no type.
    fn is_favicon(&self) -> bool {
        let path = self.url.split('?').next().unwrap_or_default();
        let is_image = [".ico", ".png", ".svg", ".gif"]
            .iter()
            .any(|end| path.ends_with(end));
        path.ends_with("/favicon.ico") || (self.kind == "Other" && is_image)
    }

    /// Whether the error `message` is what comes of this request getting no answer.
    fn explains(&self, message: &str) -> bool {
        static UNDEFINED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"ReferenceError: (\S+) is not defined").expect("the pattern is valid")
        });
        if let Some(found) = UNDEFINED.captures(message) {
            // A library's global is named like its file, like a class, or like `$`.
            let name = &found[1];
            let is_library = self.url.to_lowercase().contains(&name.to_lowercase())
                || name.starts_with(char::is_uppercase)
                || name.len() <= 2;
            return self.is_vital && is_library;
        }
        match &*self.kind {
            "Fetch" => message.contains("Failed to fetch"),
            "XHR" => message.contains("Network Error") || message.contains("NetworkError"),
            "Script" => message.contains("Failed to fetch dynamically imported module"),
            _ => false,
        }
    }
}

fn page_fault(reason: &str, blocks: bool) -> Fault {
    Fault {
        text: format!("{PAGE_FAULT}{reason}"),
        detail: String::new(),
        blocks,
    }
}

/// A string of the protocol, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The arguments of `console.error`, with `%s` and its kin filled in.
fn console_message(arguments: &Value) -> String {
    static SLOT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("%[sdifoOc]").expect("the pattern is valid"));
    let mut parts = arguments.as_array().into_iter().flatten().map(describe);
    let format = parts.next().unwrap_or_default();
    let first = SLOT.replace_all(&format, |slot: &Captures| match parts.next() {
        Some(_) if &slot[0] == "%c" => String::new(),
        part => part.unwrap_or_else(|| slot[0].into()),
    });
    parts.fold(first.into_owned(), |all, part| format!("{all} {part}"))
}

/// A JavaScript value, much as the console shows it.
fn describe(object: &Value) -> String {
    match (&object["value"], object["preview"]["properties"].as_array()) {
        (Value::String(text), _) => text.clone(),
        (_, Some(properties)) if object["className"] == "Object" => {
            let show =
                |entry: &Value| format!("{}: {}", text(&entry["name"]), text(&entry["value"]));
            let entries: Vec<_> = properties.iter().map(show).collect();
            format!("{{{}}}", entries.join(", "))
        }
        (value, _) => {
            (object["description"].as_str()).map_or_else(|| value.to_string(), Into::into)
        }
    }
}
