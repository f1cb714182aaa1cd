//! GitHub, notifications and deploys, through the binary and against servers on loopback.

mod deploy;
mod description;
mod hub;
mod issues;
mod notify;
mod pulls;

use std::sync::Arc;
use std::thread::JoinHandle;

use serde_json::{Value, json};
use tiny_http::{Request, Server};

use crate::support::world::World;

/// An agent that notes its start in `$SHARED`, and writes a file named after its task.
const WORKS: &str = r#"echo "$RALPH_TASK_ID" >> "$SHARED/launches"; touch "$RALPH_TASK_ID.txt""#;

fn shared(world: &World, name: &str) -> String {
    std::fs::read_to_string(world.shared().join(name)).unwrap_or_default()
}

fn launches(world: &World) -> Vec<String> {
    shared(world, "launches").lines().map(Into::into).collect()
}

/// Commits a config with `sections`, and a check that prints the file `bad` and fails on it.
fn configure(world: &World, mut sections: Value) {
    sections["verification"] = json!({"test": "! cat bad 2>/dev/null"});
    world.write(".ralph/config.json", &sections.to_string());
    world.commit("Configure");
}

struct Loopback {
    url: String,
    server: Arc<Server>,
    thread: Option<JoinHandle<()>>,
}

impl Loopback {
    fn serve(handle: impl FnMut(Request) + Send + 'static) -> Loopback {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let requests = server.clone();
        let thread = std::thread::spawn(move || requests.incoming_requests().for_each(handle));
        Loopback {
            url: format!("http://{}", server.server_addr()),
            server,
            thread: Some(thread),
        }
    }
}

impl Drop for Loopback {
    /// An assertion that failed in the handler fails the test.
    fn drop(&mut self) {
        self.server.unblock();
        let result = self.thread.take().unwrap().join();
        assert!(result.is_ok() || std::thread::panicking());
    }
}
