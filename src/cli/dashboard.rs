//! `ralph dashboard`

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;
use rustix::fs::{FileType, fstat};

use super::shared::Place;
use super::signals::cancel_on_signals;
use crate::dashboard::Dashboard;
use crate::journal::Outcome;
use crate::report::{complain, say};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    place: Place,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (target, port) = (args.place.last_run(), args.port.unwrap_or(0));
    let dashboard = Dashboard::bind(target, args.place.typed(), port, cancel_on_signals()?)?;
    // Agents can read files and command lines, so the token goes into neither.
    let output = fstat(std::io::stdout()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    say(match output {
        Ok(FileType::RegularFile) => format!(
            "Dashboard: {}\nThis is going to a file, so the link works once, within five minutes.",
            dashboard.one_time_link()?
        ),
        _ => format!(
            "Dashboard: {}\nWhoever has the link can steer runs. Ctrl-C ends the dashboard, and no run.",
            dashboard.link()
        ),
    });
    if !args.no_open {
        let link = dashboard.one_time_link()?;
        std::thread::spawn(move || open(&link));
    }
    dashboard.serve()?;
    Ok(Outcome::Done)
}

fn open(link: &str) {
    let usual = match cfg!(target_os = "macos") {
        true => "open",
        false => "xdg-open",
    };
    let chosen = std::env::var_os("BROWSER").filter(|name| !name.is_empty());
    let status = Command::new(chosen.unwrap_or(usual.into()))
        .arg(link)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // Ctrl-C must not close the user's browser.
        .process_group(0)
        .status();
    if !status.is_ok_and(|status| status.success()) {
        let message = "cannot open a browser\nhelp: open the link yourself, or set BROWSER";
        complain("note", message);
    }
}
