//! Finds and starts the browser.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::background::Background;
use super::devtools::DevTools;
use super::{Launch, check_cancel};
use crate::process::{Cancel, Job};
use crate::sandbox::{Access, Kind};

const START_LIMIT: Duration = Duration::from_secs(60);
const RECHECK: Duration = Duration::from_millis(20);

const PROGRAMS: &[&str] = &[
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "chrome-headless-shell",
    "/usr/bin/chromium",
    "/usr/bin/chromium-browser",
    "/opt/google/chrome/chrome",
    "/snap/bin/chromium",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

const FLAGS: &[&str] = &[
    "--headless",
    "--no-startup-window",
    "--no-first-run",
    "--hide-scrollbars",
    "--mute-audio",
    "--block-new-web-contents",
    "--disable-gpu",
    // WebGL in software, so that a page that needs it does not fail for want of a graphics card.
    "--enable-unsafe-swiftshader",
    // No question from the desktop's keyring.
    "--password-store=basic",
    "--use-mock-keychain",
    // No traffic but the pages' own.
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    // Some components are fetched on demand despite the flag above; this leaves them no server.
    "--component-updater=url-source=about:blank",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-quic",
    "--disable-sync",
    "--no-pings",
    "--disable-features=AutofillServerCommunication,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,Translate",
];

/// The browser that `RALPH_BROWSER` names, or else an installed Chromium or Chrome.
pub fn browser() -> Option<PathBuf> {
    let found = match env::var_os("RALPH_BROWSER").filter(|name| !name.is_empty()) {
        Some(name) => which::which(name).ok(),
        None => PROGRAMS.iter().find_map(|name| which::which(name).ok()),
    };
    path::absolute(found?).ok()
}

pub struct Chromium {
    // Declared first, so that the browser is gone before its profile is removed.
    job: Background,
    endpoint: Receiver<String>,
    _scratch: TempDir,
}

impl Chromium {
    pub fn start(visit: &Launch, app_port: Option<u16>, cancel: &Cancel) -> Result<Chromium> {
        let scratch = TempDir::with_prefix("ralph-").context("cannot create a browser profile")?;
        let mut profile = OsString::from("--user-data-dir=");
        profile.push(scratch.path().join("profile"));
        let mut argv = vec![visit.browser.into(), profile];
        argv.extend(FLAGS.iter().map(OsString::from));
        // Ralph's sandbox has to know the port beforehand to let Ralph in.
        let port = super::address::free_port()?;
        let access = Access {
            host_ports: Vec::from_iter(app_port),
            ..Access::new(Kind::Server { port }, vec![scratch.path().into()])
        };
        let confinement = visit.walls.and_then(|walls| walls.confine(access));
        argv.push(
            format!(
                "--remote-debugging-port={}",
                if confinement.is_some() { port } else { 0 }
            )
            .into(),
        );
        let is_in_workspace = env::var_os("RALPH_WORKSPACE").is_some();
        if confinement.is_some() || is_in_workspace || rustix::process::geteuid().is_root() {
            // Chromium's own sandbox starts neither as root nor inside another.
            argv.push("--no-sandbox".into());
        }
        let mut env = visit.env.clone();
        for name in ["TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"] {
            env.push((name.into(), Some(scratch.path().into())));
        }
        let job = Job {
            argv,
            dir: scratch.path().into(),
            env,
            stdin: None,
            log: visit.output.join("browser.log"),
            timeout: Duration::MAX,
            idle_timeout: None,
            pause: Default::default(),
            hold: visit.hold.map(Into::into),
            confinement,
        };
        let (sender, endpoint) = mpsc::sync_channel(1);
        let job = Background::start(job, cancel, move |line| {
            if let Some(url) = line.strip_prefix("DevTools listening on ") {
                let _ = sender.try_send(url.to_owned());
            }
        });
        Ok(Chromium {
            job,
            endpoint,
            _scratch: scratch,
        })
    }

    pub fn connect(&mut self, cancel: &Cancel) -> Result<DevTools> {
        let deadline = Instant::now() + START_LIMIT;
        let failure = loop {
            cancel.sleep(RECHECK);
            check_cancel(cancel)?;
            if let Some(ending) = self.job.ending()? {
                break format!("the browser {ending}");
            }
            if let Ok(url) = self.endpoint.try_recv() {
                return DevTools::connect(&url, cancel).context("cannot connect to the browser");
            }
            if Instant::now() >= deadline {
                break "the browser did not start in time".into();
            }
        };
        bail!(
            "{}\nhelp: set RALPH_BROWSER to a working Chromium or Chrome",
            self.job.explain(&failure)
        )
    }

    pub fn log(&self) -> &Path {
        &self.job.log
    }
}
