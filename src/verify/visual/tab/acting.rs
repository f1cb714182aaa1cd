//! Carries out steps in a tab, with real input events.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Address, Outcome, RECHECK, Tab};
use crate::verify::visual::steps::Step;

/// How long a step waits for its control or its text.
const PATIENCE: Duration = Duration::from_secs(5);

impl Tab<'_> {
    /// Returns what went wrong, if anything did.
    pub(super) fn act(&mut self, step: &Step, address: &Address) -> Result<Option<&'static str>> {
        match step {
            Step::Goto(page) => {
                let is_drawn = self.show(&address.url_of(page))? == Outcome::Drawn;
                return Ok((!is_drawn).then_some("the page shows nothing"));
            }
            Step::Expect { text, is_shown } => {
                let tidy = r".replace(/\s+/g, ' ')";
                let text = json!(text);
                let test =
                    format!("document.body.innerText{tidy}.includes({text}{tidy}) === {is_shown}");
                return Ok(self.wait_for(&test)?.is_none().then_some(match is_shown {
                    true => "the page does not show it",
                    false => "the page shows it",
                }));
            }
            Step::Click(target) => {
                let Some(mut event) = self.find(target, false)? else {
                    return Ok(Some("the page has nothing like it to click"));
                };
                (event["button"], event["clickCount"]) = (json!("left"), json!(1));
                for kind in ["mousePressed", "mouseReleased"] {
                    event["type"] = json!(kind);
                    self.ask("Input.dispatchMouseEvent", event.clone())?;
                }
            }
            Step::Type { field, text } => {
                if self.find(field, true)?.is_none() {
                    return Ok(Some("the page has no such field"));
                }
                self.ask("Input.insertText", json!({ "text": text }))?;
            }
            Step::Press(key, code) => {
                let text = if *key == "Enter" { "\r" } else { "" };
                for kind in ["keyDown", "keyUp"] {
                    let event = json!({ "type": kind, "key": key, "code": key, "text": text, "windowsVirtualKeyCode": code });
                    self.ask("Input.dispatchKeyEvent", event)?;
                }
            }
            Step::Screenshot => return Ok(None),
        }
        // What the input sets off takes a moment to begin.
        self.listen(RECHECK * 2, None)?;
        self.settle(Instant::now() + self.limit)?;
        Ok(None)
    }

    fn find(&mut self, wanted: &str, is_field: bool) -> Result<Option<Value>> {
        let finder = include_str!("../find.js");
        self.wait_for(&format!("({finder})({}, {is_field})", json!(wanted)))
    }

    /// The first value of `expression` that is neither null nor false.
    fn wait_for(&mut self, expression: &str) -> Result<Option<Value>> {
        let deadline = Instant::now() + PATIENCE.min(self.limit);
        let script = json!({ "expression": expression, "returnByValue": true });
        while let Some(mut answer) = self.ask("Runtime.evaluate", script.clone())? {
            let value = answer["result"]["value"].take();
            if value == true || value["x"].is_number() {
                return Ok(Some(value));
            }
            if Instant::now() >= deadline {
                break;
            }
            self.listen(RECHECK * 2, None)?;
        }
        Ok(None)
    }
}
