//! The policy as a profile for macOS's `sandbox-exec`. Of two rules that match, the later wins.

use std::path::Path;
use std::process::Command;

use super::policy::Files;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty user-preference-read)
(allow ipc-posix-sem ipc-posix-shm iokit-open iokit-get-properties)
(allow signal process-info* (target same-sandbox))
(allow file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.fonts"))
(allow mach-register mach-lookup
  (global-name-prefix "org.chromium.") (global-name-prefix "com.google.Chrome."))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

const KEYCHAIN: &str = r#"(allow mach-lookup
  (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))
"#;

/// The command to which the job's own is appended.
pub fn command(files: &Files, keychain: bool) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    command.arg("-p").arg(profile(files, keychain)).arg("--");
    command
}

fn profile(files: &Files, keychain: bool) -> String {
    let mut rules = Vec::new();
    for path in files.hidden.iter().chain(&files.awaited) {
        // Tools resolve paths through hidden folders, so metadata stays readable.
        let rule = match keychain && path.ends_with("Library/Keychains") {
            true => "allow file-read* file-write*",
            false => "deny file-read-data file-read-xattr file-write*",
        };
        rules.push((path, format!("({rule} {})", subpath(path))));
    }
    let read = "file-read* file-read-data file-read-xattr";
    for path in &files.readable {
        rules.push((path, format!("(allow {read} {})", subpath(path))));
    }
    for path in &files.writable {
        let within = subpath(path);
        rules.push((path, format!("(allow {read} file-write* {within})")));
        rules.push((
            path,
            format!("(allow network-bind (local unix-socket {within}))"),
        ));
    }
    for path in files.writable.iter().chain(&files.sockets) {
        let rule = format!(
            "(allow network-outbound (remote unix-socket {}))",
            subpath(path)
        );
        rules.push((path, rule));
    }
    rules.sort_by_key(|(path, _)| *path);
    let rules: Vec<_> = rules.into_iter().map(|(_, rule)| rule).collect();
    [
        BASE,
        if keychain { KEYCHAIN } else { "" },
        &rules.join("\n"),
    ]
    .concat()
}

fn subpath(path: &Path) -> String {
    let text = path.to_string_lossy().replace('\\', r"\\");
    format!(r#"(subpath "{}")"#, text.replace('"', r#"\""#))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files() -> Files {
        Files {
            hidden: vec!["/u/cache".into(), "/u/Library/Keychains".into()],
            writable: vec![r#"/u/cache/a") (allow default) ("\"#.into()],
            ..Files::default()
        }
    }

    #[test]
    fn a_workspace_inside_a_hidden_folder_wins_and_its_name_stays_text() {
        let profile = profile(&files(), false);
        let hidden = profile
            .find(r#"(deny file-read-data file-read-xattr file-write* (subpath "/u/cache"))"#);
        let own = profile.find(r#"file-write* (subpath "/u/cache/a\") (allow default) (\"\\"))"#);
        assert!(hidden.unwrap() < own.unwrap(), "{profile}");
        assert!(profile.starts_with("(version 1)\n(deny default)"));
    }

    #[test]
    fn only_an_engine_that_needs_it_reaches_the_keychain() {
        for keychain in [false, true] {
            let profile = profile(&files(), keychain);
            assert_eq!(profile.contains("SecurityServer"), keychain);
            let opened = r#"(allow file-read* file-write* (subpath "/u/Library/Keychains")"#;
            assert_eq!(profile.contains(opened), keychain);
        }
    }
}
