//! Starts the project's app and waits until it answers.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::address::{self, Address, Url};
use super::background::Background;
use super::files::FileServer;
use super::{Visit, check_cancel};
use crate::process::{Cancel, Env, Job};
use crate::project::Site;
use crate::sandbox::{Access, Kind};

/// Long enough for a command that builds the app before it serves it.
const START_LIMIT: Duration = Duration::from_secs(180);
const RECHECK: Duration = Duration::from_millis(50);

pub struct App {
    // Declared first, so that the server is gone before the next visit gets the port.
    server: Server,
    pub address: Address,
}

enum Server {
    Command(Background),
    Files { _running: FileServer },
    MissingFolder(String),
}

impl App {
    pub fn start(visit: &Visit, cancel: &Cancel) -> Result<App> {
        let url = Url::configured(visit.url)?;
        let (Site::Served { dir, .. } | Site::Static { dir }) = visit.site;
        let folder = visit.root.join(dir);
        let (address, server) = match visit.site {
            _ if !folder.is_dir() => (
                Address::reserve(url, cancel)?,
                Server::MissingFolder(dir.clone()),
            ),
            Site::Served { command, .. } => {
                let address = Address::reserve(url, cancel)?;
                let log = visit.output.join("app.log");
                let mut job = Job {
                    env: environment(visit.env, address.port),
                    hold: visit.hold.map(Into::into),
                    confinement: visit.walls.and_then(|walls| {
                        walls.confine(Access::new(
                            Kind::Server { port: address.port },
                            vec![visit.root.into()],
                        ))
                    }),
                    ..Job::shell(command, &folder, &log, Duration::MAX)
                };
                (job.env).extend(visit.walls.iter().flat_map(|walls| walls.withheld.clone()));
                let job = Background::start(job, cancel, |_| ());
                (address, Server::Command(job))
            }
            Site::Static { .. } => {
                let listener = address::listen()?;
                let address = Address::bound(listener.local_addr()?, url.path);
                let _running = FileServer::start(listener, visit.root, dir)?;
                (address, Server::Files { _running })
            }
        };
        Ok(App { server, address })
    }

    /// Returns what went wrong if the app never answers.
    pub fn wait_until_ready(&mut self, limit: Duration, cancel: &Cancel) -> Result<Option<String>> {
        let job = match &mut self.server {
            Server::Command(job) => job,
            Server::Files { .. } => return Ok(None),
            Server::MissingFolder(dir) => {
                return Ok(Some(format!("the app's folder `{dir}` does not exist")));
            }
        };
        let deadline = Instant::now() + limit.min(START_LIMIT);
        while first_bytes(&self.address, deadline, cancel).is_none() {
            cancel.sleep(RECHECK);
            check_cancel(cancel)?;
            if let Some(ending) = job.ending()? {
                let message = format!("the app did not start: its command {ending}");
                return Ok(Some(job.explain(&message)));
            }
            if Instant::now() >= deadline {
                let message = format!("the app did not answer at {}", self.address.url_of("/"));
                return Ok(Some(job.explain(&message)));
            }
        }
        Ok(None)
    }

    /// Returns what went wrong if the app has stopped by itself.
    pub fn early_end(&mut self) -> Result<Option<String>> {
        let Server::Command(job) = &mut self.server else {
            return Ok(None);
        };
        // A server that has just died shows at its port before its job has ended.
        let message = "the app stopped while its pages were loading";
        let is_gone = job.ending()?.is_some() || self.address.connect().is_none();
        Ok(is_gone.then(|| job.explain(message)))
    }
}

pub(super) fn environment(given: &Env, port: u16) -> Env {
    let set = |name: &str, value: &str| (name.into(), Some(value.into()));
    // Without these, development servers quit at the end of their input and open the user's browser.
    let mut env = vec![set("CI", "true"), set("BROWSER", "none")];
    env.extend(given.iter().cloned());
    env.push(set("PORT", &port.to_string()));
    env
}

/// An open port is not enough: proxies accept early, and some servers compile on the first request.
pub(super) fn first_bytes(
    address: &Address,
    deadline: Instant,
    cancel: &Cancel,
) -> Option<Vec<u8>> {
    let mut stream = address.connect()?;
    let Some(request) = address.probe() else {
        return Some(Vec::new());
    };
    stream.set_read_timeout(Some(RECHECK)).ok()?;
    stream.write_all(request.as_bytes()).ok()?;
    let mut bytes = [0; 4096];
    while Instant::now() < deadline && !cancel.is_cancelled() {
        match stream.read(&mut bytes) {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => break,
            Ok(length) => return Some(bytes[..length].into()),
        }
    }
    None
}
