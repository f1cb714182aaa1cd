//! One tab of headless Chromium, used as a person would.

use std::fs;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::{Message, WebSocket};

use super::served::{Started, eventually};

const FLAGS: &str = "--headless --remote-debugging-port=0 --no-startup-window --no-first-run \
    --disable-gpu --disable-quic --disable-background-networking --disable-component-update \
    --disable-sync --disable-extensions --password-store=basic --no-proxy-server \
    --window-size=1280,1000";

pub struct Browser {
    socket: WebSocket<TcpStream>,
    session: Option<Value>,
    last_id: u64,
    /// Uncaught errors, and what the content security policy refused.
    pub faults: Vec<Value>,
    process: Started,
    _profile: TempDir,
}

impl Browser {
    pub fn open(link: &str) -> Browser {
        let profile = TempDir::new().unwrap();
        let program = ralph::verify::visual::browser().expect("no Chromium: run scripts/test");
        let process = Command::new(program)
            .args(FLAGS.split_whitespace())
            .args(geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .envs(["HOME", "TMPDIR"].map(|name| (name, profile.path())))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        let process = Started(process.unwrap());
        let endpoint = eventually(|| {
            let text = fs::read_to_string(profile.path().join("DevToolsActivePort")).ok()?;
            let (port, path) = text.split_once('\n')?;
            Some((format!("127.0.0.1:{port}"), path.to_owned()))
        });
        let (address, path) = endpoint.expect("Chromium did not start");
        let stream = TcpStream::connect(&address).unwrap();
        let (socket, _) = tungstenite::client(format!("ws://{address}{path}"), stream).unwrap();
        let mut browser = Browser {
            socket,
            session: None,
            last_id: 0,
            faults: Vec::new(),
            process,
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.visit(link);
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.socket
            .send(Message::text(command.to_string()))
            .unwrap();
        loop {
            let message = self.socket.read().unwrap();
            let mut message: Value = message.to_text().unwrap().parse().unwrap();
            if message["id"] == self.last_id {
                return message["result"].take();
            }
            let is_refusal = message["params"]["entry"]["source"] == "security";
            if is_refusal || message["method"] == "Runtime.exceptionThrown" {
                self.faults.push(message);
            }
        }
    }

    pub fn visit(&mut self, link: &str) {
        self.call("Page.navigate", json!({"url": link}));
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true});
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    /// Waits until `script` gives something other than nothing or false.
    #[track_caller]
    pub fn until(&mut self, script: &str) -> Value {
        let is_something = |value: &Value| !value.is_null() && *value != false;
        match eventually(|| Some(self.evaluate(script)).filter(is_something)) {
            Some(value) => value,
            None => {
                let page = self.evaluate("document.body.innerText");
                panic!("never true: {script}\n{page}\n{:?}", self.faults)
            }
        }
    }

    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        self.until(&format!("!!{}", find(selector, text)));
    }

    #[track_caller]
    pub fn counts(&mut self, selector: &str, number: usize) {
        let all = format!("document.querySelectorAll({})", json!(selector));
        self.until(&format!("{all}.length === {number}"));
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let element = find(selector, text);
        self.until(&format!(
            "(it => !!it && !it.disabled && !it.click())({element})"
        ));
    }

    pub fn press(&mut self, key: &str) {
        let text = if key == "Enter" { "\r" } else { key };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({"type": kind, "key": key, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Into whatever has the focus.
    pub fn types(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }
}

fn find(selector: &str, text: &str) -> String {
    let (selector, text) = (json!(selector), json!(text));
    format!(
        "[...document.querySelectorAll({selector})].find(it => it.textContent.includes({text}))"
    )
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.process.0), Signal::KILL);
        let _ = self.process.0.wait();
        assert!(
            self.faults.is_empty() || std::thread::panicking(),
            "{:#?}",
            self.faults
        );
    }
}
