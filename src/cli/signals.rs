//! The signals that interrupt a command.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::journal::Outcome;
use crate::process::Cancel;

/// A token that Ctrl-C, a closed terminal or `kill` cancels. A second Ctrl-C exits at once, which
/// loses nothing either.
pub fn cancel_on_signals() -> Result<Cancel> {
    let (cancel, outlives_terminal) = (Cancel::default(), *IS_UNDER_NOHUP);
    // SIGHUP is caught in any case, or every job would start with it ignored.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let token = cancel.clone();
    std::thread::spawn(move || {
        for signal in signals.forever() {
            match signal {
                SIGHUP if outlives_terminal => {}
                SIGINT if token.is_cancelled() => {
                    std::process::exit(Outcome::Interrupted.exit_code().into())
                }
                _ => token.cancel(),
            }
        }
    });
    Ok(cancel)
}

/// A child inherits an ignored signal until Ralph catches it. To ask the kernel takes unsafe code.
static IS_UNDER_NOHUP: LazyLock<bool> = LazyLock::new(|| {
    let child = Command::new("/bin/sh")
        .args(["-c", "kill -HUP $$"])
        .output();
    child.is_ok_and(|child| child.status.success())
});
