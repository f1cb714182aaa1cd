//! Keeps the machine from sleeping during a run.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Each holds the machine awake while its command runs. `cat` ends with Ralph, however that ends.
const INHIBITOR: &[&str] = if cfg!(target_os = "macos") {
    &["caffeinate", "-i", "cat"]
} else {
    &[
        "systemd-inhibit",
        "--what=idle:sleep",
        "--who=ralph",
        "--why=A run is under way",
        "cat",
    ]
};

pub struct Awake(Option<Child>);

impl Awake {
    /// A machine without the program, such as a container, does not sleep by itself either.
    pub fn keep() -> Awake {
        let mut command = Command::new(INHIBITOR[0]);
        command.args(&INHIBITOR[1..]).process_group(0);
        Awake(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .ok(),
        )
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
