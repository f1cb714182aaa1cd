//! A dashboard in the background, and requests to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::world::World;

/// Shell that waits until [`release`] is called with the value of `$gate`.
pub const HOLD: &str = r#"until [ -e "$SHARED/go-$gate" ]; do sleep 0.05; done"#;

pub fn release(world: &World, gate: &str) {
    std::fs::write(world.shared().join(format!("go-{gate}")), "").unwrap();
}

/// Looks until there is something, for what gives no event.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + Duration::from_secs(90);
    while Instant::now() < deadline {
        if let Some(found) = look() {
            return Some(found);
        }
        std::thread::sleep(Duration::from_millis(25));
    }
    None
}

/// Ends the process when it is dropped.
pub struct Started(pub Child);

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Served {
    pub process: Started,
    pub link: String,
    pub port: u16,
    /// The token, or the ticket of a one-time link.
    pub secret: String,
}

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Served {
    pub fn start(world: &World) -> Served {
        Served::of(&mut world.ralph_command(&["dashboard", "--no-open"]))
    }

    pub fn of(command: &mut Command) -> Served {
        let mut process = Started(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        Served::announced(process, &lines.next().unwrap().unwrap())
    }

    pub fn announced(process: Started, line: &str) -> Served {
        let link = line.strip_prefix("Dashboard: ").unwrap();
        let port = link.strip_prefix("http://127.0.0.1:").unwrap();
        Served {
            process,
            link: link.into(),
            port: port.split_once('/').unwrap().0.parse().unwrap(),
            secret: link.split_once('=').unwrap().1.into(),
        }
    }

    /// `request` is a method and a path.
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> Answer {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let (headers, length) = (headers.join("\r\n"), body.len());
        let message = format!(
            "{request} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
        );
        stream.write_all(message.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    pub fn send_with(&self, secret: &str, request: &str, body: &str) -> Answer {
        let host = format!("Host: 127.0.0.1:{}", self.port);
        self.send(
            request,
            &[&host, &format!("Authorization: Bearer {secret}")],
            body,
        )
    }

    pub fn try_get(&self, path: &str) -> Answer {
        self.send_with(&self.secret, &format!("GET /api/{path}"), "")
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.try_get(path).json(200)
    }

    pub fn act(&self, action: Value) -> Answer {
        self.send_with(&self.secret, "POST /api/action", &action.to_string())
    }

    /// The number of the first entry of type `kind` about `task`.
    pub fn entry(&self, task: &str, kind: &str) -> i64 {
        let task = self.get(&format!("task?id={task}"));
        let mut entries = task["entries"].as_array().unwrap().iter();
        let entry = entries.find(|entry| entry["type"] == kind).unwrap();
        entry["number"].as_i64().unwrap()
    }
}

impl Answer {
    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn fails(self, status: u16, words: &str) {
        let error = self.json(status)["error"].to_string();
        assert!(error.contains(words), "no {words:?} in {error}");
    }
}
