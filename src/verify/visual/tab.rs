//! Loads one page at one width, with a limit on every wait.

mod acting;

use std::time::{Duration, Instant};

use anyhow::Result;
use data_encoding::BASE64;
use serde_json::{Value, json};

use super::address::Address;
use super::devtools::DevTools;
use super::observer::{Fault, Observer, text};
use super::steps::Step;

const LOAD_LIMIT: Duration = Duration::from_secs(30);
/// A page has settled when it has loaded and made no request for this long.
const QUIET: Duration = Duration::from_millis(500);
/// How long after loading a page that keeps making requests is judged anyway.
const SETTLE_LIMIT: Duration = Duration::from_secs(3);
/// How long a blank page is given to draw something.
const DRAW_LIMIT: Duration = Duration::from_secs(3);
const RECHECK: Duration = Duration::from_millis(50);
/// A screenshot's largest width and height.
const LARGEST_SHOT: (f64, f64) = (2000.0, 4000.0);

pub struct Screen {
    pub name: &'static str,
    width: u32,
    height: u32,
    mobile: bool,
}

pub const SCREENS: [Screen; 2] = [
    Screen {
        name: "desktop",
        width: 1280,
        height: 800,
        mobile: false,
    },
    Screen {
        name: "phone",
        width: 390,
        height: 844,
        mobile: true,
    },
];

pub struct Load {
    pub faults: Vec<Fault>,
    /// The app has this page, sound or not.
    pub exists: bool,
    /// The page used up a whole time limit, so another width is not worth the wait.
    pub stuck: bool,
    /// PNG files: one for each step that asks for it, and one of the end.
    pub screenshots: Vec<Vec<u8>>,
}

/// Each load has a browser context of its own: no cookie, cache or spinning script outlasts it.
pub fn load(
    devtools: &mut DevTools,
    address: &Address,
    page: &str,
    steps: &[Step],
    screen: &Screen,
    limit: Duration,
) -> Result<Load> {
    let context = devtools.call(None, "Target.createBrowserContext", json!({}))?;
    let mut tab = Tab::open(devtools, &context, address, screen, limit.min(LOAD_LIMIT))?;
    let (mut stuck, mut screenshots, mut missteps) = (false, Vec::new(), Vec::new());
    match tab.show(&address.url_of(page))? {
        Outcome::Stuck(reason) => {
            tab.observer.fail_page(reason);
            stuck = true;
        }
        Outcome::Failed => {}
        outcome @ (Outcome::Drawn | Outcome::Blank) => {
            for (step, number) in steps.iter().zip(1..) {
                if *step == Step::Screenshot {
                    screenshots.extend(tab.screenshot()?);
                }
                if let Some(reason) = tab.act(step, address)? {
                    missteps.push(format!("step {number}, {step}: {reason}"));
                    break;
                }
            }
            let taken = screenshots.len();
            screenshots.extend(tab.screenshot()?);
            if screenshots.len() == taken {
                tab.observer
                    .warn(format!("no screenshot at {} width", screen.name));
            }
            if outcome == Outcome::Blank {
                tab.observer.blank_at = Some(screen.name);
            }
        }
    }
    let missteps = missteps.into_iter().map(|text| Fault {
        text,
        detail: String::new(),
        blocks: true,
    });
    let load = Load {
        exists: tab.observer.page_exists(),
        faults: missteps.chain(tab.observer.into_faults()).collect(),
        stuck,
        screenshots,
    };
    devtools.call(None, "Target.disposeBrowserContext", context)?;
    Ok(load)
}

#[derive(PartialEq)]
enum Outcome {
    Drawn,
    Blank,
    /// There is nothing to look at, and the observer knows why.
    Failed,
    Stuck(&'static str),
}

struct Tab<'a> {
    devtools: &'a mut DevTools,
    session: Value,
    observer: Observer<'a>,
    limit: Duration,
}

impl<'a> Tab<'a> {
    fn open(
        devtools: &'a mut DevTools,
        context: &Value,
        address: &'a Address,
        screen: &Screen,
        limit: Duration,
    ) -> Result<Tab<'a>> {
        let context = &context["browserContextId"];
        let downloads = json!({ "behavior": "deny", "browserContextId": context });
        devtools.call(None, "Browser.setDownloadBehavior", downloads)?;
        let blank = json!({ "url": "about:blank", "browserContextId": context });
        let target = devtools.call(None, "Target.createTarget", blank)?["targetId"].take();
        let attach = json!({ "targetId": target, "flatten": true });
        let session = devtools.call(None, "Target.attachToTarget", attach)?["sessionId"].take();
        let metrics = json!({
            "width": screen.width,
            "height": screen.height,
            "mobile": screen.mobile,
            "deviceScaleFactor": 1,
        });
        // A development server's certificate is its own work.
        let certificates =
            json!({ "ignore": address.is_local() && address.url_of("/").starts_with("https") });
        for (method, params) in [
            ("Emulation.setDeviceMetricsOverride", metrics),
            ("Security.setIgnoreCertificateErrors", certificates),
            ("Inspector.enable", json!({})),
            ("Log.enable", json!({})),
            ("Network.enable", json!({})),
            ("Page.enable", json!({})),
            ("Runtime.enable", json!({})),
        ] {
            devtools.call(Some(&session), method, params)?;
        }
        Ok(Tab {
            devtools,
            session,
            observer: Observer::new(address, target),
            limit,
        })
    }

    fn show(&mut self, url: &str) -> Result<Outcome> {
        let deadline = Instant::now() + self.limit;
        let Some(navigation) = self.ask("Page.navigate", json!({ "url": url }))? else {
            return Ok(Outcome::Stuck("did not load in time"));
        };
        if let Some(error) = navigation["errorText"].as_str() {
            self.observer.navigation_failed(error);
            return Ok(Outcome::Failed);
        }
        self.settle(deadline)?;

        let settled = Instant::now();
        let script = json!({ "expression": include_str!("has_content.js") });
        loop {
            let Some(answer) = self.ask("Runtime.evaluate", script.clone())? else {
                return Ok(Outcome::Stuck("does not respond; a script may never end"));
            };
            if answer["result"]["value"] == true {
                return Ok(Outcome::Drawn);
            }
            // A slow answer from the app may be all that the page is waiting for.
            let is_waiting = self.observer.quiet_for() < QUIET && Instant::now() < deadline;
            if settled.elapsed() >= DRAW_LIMIT && !is_waiting {
                return Ok(Outcome::Blank);
            }
            self.listen(RECHECK * 4, None)?;
        }
    }

    fn settle(&mut self, deadline: Instant) -> Result<()> {
        while !self.observer.is_hopeless() && Instant::now() < deadline {
            let is_quiet = self.observer.quiet_for() >= QUIET;
            let loaded = self.observer.loaded;
            if loaded.is_some_and(|at| is_quiet || at.elapsed() >= SETTLE_LIMIT) {
                break;
            }
            self.listen(RECHECK, None)?;
        }
        Ok(())
    }

    fn screenshot(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(metrics) = self.ask("Page.getLayoutMetrics", json!({}))? else {
            return Ok(None);
        };
        let size = |side, most: f64| {
            let size = metrics["cssContentSize"][side].as_f64();
            size.unwrap_or(most).clamp(1.0, most)
        };
        let (width, height) = (
            size("width", LARGEST_SHOT.0),
            size("height", LARGEST_SHOT.1),
        );
        let clip = json!({ "x": 0, "y": 0, "width": width, "height": height, "scale": 1 });
        let params = json!({ "clip": clip, "captureBeyondViewport": true });
        let image = self.ask("Page.captureScreenshot", params)?;
        let image = image.and_then(|image| BASE64.decode(text(&image["data"]).as_bytes()).ok());
        Ok(image.filter(|image| !image.is_empty()))
    }

    /// Runs a command that the page can hold up. A refusal, as during a redirect, is `Null`.
    fn ask(&mut self, method: &str, params: Value) -> Result<Option<Value>> {
        let id = self.devtools.send(Some(&self.session), method, params)?;
        self.listen(self.limit, Some(id))
    }

    /// Handles events for at most `duration`, or until the command `awaited` is answered.
    fn listen(&mut self, duration: Duration, awaited: Option<u64>) -> Result<Option<Value>> {
        let deadline = Instant::now() + duration;
        while !self.observer.is_hopeless()
            && let Some(mut message) = self.devtools.receive(deadline)?
        {
            if awaited.is_some_and(|id| message["id"] == id) {
                return Ok(Some(message["result"].take()));
            }
            if message["sessionId"] != self.session {
                continue;
            }
            let (event, params) = (text(&message["method"]), &message["params"]);
            if event == "Page.javascriptDialogOpening" {
                // Say no to "Delete everything?", but let a page that wants to leave do so.
                let answer = json!({ "accept": params["type"] == "beforeunload" });
                let session = Some(&self.session);
                self.devtools
                    .send(session, "Page.handleJavaScriptDialog", answer)?;
            }
            self.observer.see(event, params);
        }
        Ok(None)
    }
}
