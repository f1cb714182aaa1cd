//! Sandboxes that are built ahead of their job are as tight and as new as any other, and stay so.

use std::fs;

use ralph::process::{Cancel, Flow, descendants, set_guard_program};
use ralph::sandbox::Kind;

use super::rig::{Rig, succeed};

fn rig(backend: &str) -> Rig {
    set_guard_program(env!("CARGO_BIN_EXE_ralph"));
    Rig::new(backend)
}

#[test]
fn no_job_meets_what_an_earlier_one_left() {
    for backend in ["bubblewrap", "landlock"] {
        let rig = rig(backend);
        let script =
            r#"ls -A "$TMPDIR" | grep left; echo "$TURN"; touch "$TMPDIR/left"; sleep 600 >&2 &"#;
        let job = rig.job(rig.access(Kind::Check), script);
        for turn in ["1", "2", "3", "4"] {
            let mut job = job.clone();
            job.env.push(("TURN".into(), Some(turn.into())));
            assert_eq!(succeed(&job), format!("{turn}\n"), "{backend}");
        }
        drop(job);
        assert_eq!(descendants().count(), 0, "{backend}");
    }
}

#[test]
fn secrets_that_appear_or_are_replaced_between_jobs_stay_hidden() {
    let rig = rig("bubblewrap");
    rig.write(".netrc", "first secret");
    let job = rig.job(
        rig.access(Kind::Check),
        "cat ~/.netrc ~/.ssh/key 2>/dev/null; echo ran",
    );
    let replace = || {
        rig.write("next", "second secret");
        fs::rename(rig.path("next"), rig.path(".netrc")).unwrap();
    };
    let appear = || rig.write(".ssh/key", "third secret");
    let renew = || {
        fs::remove_dir(&rig.workspace).unwrap();
        fs::create_dir(&rig.workspace).unwrap();
    };
    for change in [&replace as &dyn Fn(), &appear, &renew] {
        for _ in 0..3 {
            assert_eq!(succeed(&job), "ran\n");
        }
        wait_for_a_warden();
        change();
    }
    assert_eq!(succeed(&job), "ran\n");
}

#[test]
fn a_sandbox_that_was_killed_while_it_waited_costs_no_job() {
    let rig = rig("bubblewrap");
    let job = rig.job(rig.access(Kind::Check), "echo ran");
    for _ in 0..2 {
        succeed(&job);
    }
    let warden = wait_for_a_warden();
    rustix::process::kill_process(warden, rustix::process::Signal::KILL).unwrap();
    // Only the guard is left once it has collected them.
    while descendants().count() > 1 {
        std::thread::yield_now();
    }
    assert_eq!(succeed(&job), "ran\n");
}

/// The newest warden, once there is one for each guard.
fn wait_for_a_warden() -> rustix::process::Pid {
    let running = |flag: &str| -> Vec<_> {
        let has_flag = |pid: &rustix::process::Pid| {
            let line = fs::read_to_string(format!("/proc/{}/cmdline", pid.as_raw_pid()));
            line.is_ok_and(|line| line.split('\0').nth(1) == Some(flag))
        };
        descendants().map(|(pid, _)| pid).filter(has_flag).collect()
    };
    loop {
        let wardens = running("--confine-a-job");
        if !wardens.is_empty() && wardens.len() == running("--guard-a-job").len() {
            return wardens[0];
        }
        std::thread::yield_now();
    }
}

#[test]
fn a_secret_that_is_replaced_while_a_job_runs_stays_hidden() {
    for backend in ["bubblewrap", "landlock"] {
        let mut rig = rig(backend);
        // A job has a /tmp of its own, so the secret lies elsewhere, as a home does.
        let folder = tempfile::TempDir::new_in("/var/tmp").unwrap();
        let [secret, next, input] = ["netrc", "next", "input"].map(|name| folder.path().join(name));
        for (path, text) in [(&secret, "secret"), (&input, "beside\n")] {
            fs::write(path, text).unwrap();
        }
        rig.set("NETRC", secret.to_str().unwrap());
        rig.write("project/.git/brief", "brief\n");
        let script = r#"echo ready; until [ -e go ]; do sleep 0.01; done
            cat "$NETRC" 2>/dev/null; cat "${NETRC%/*}/input" /dev/stdin
            mkdir a b; touch a/file; ln a/file b/file"#;
        let mut job = rig.job(rig.access(Kind::Check), script);
        job.stdin = Some(rig.path("project/.git/brief"));
        let mut lines = Vec::new();
        let ending = job.watch(&Cancel::default(), &mut |_, line| {
            if line == "ready" {
                fs::write(&next, "secret").unwrap();
                fs::rename(&next, &secret).unwrap();
                fs::write(rig.workspace.join("go"), "").unwrap();
            }
            lines.push(line.to_owned());
            Flow::Continue
        });
        assert_eq!(lines, ["ready", "beside", "brief"], "{backend}");
        assert!(ending.unwrap().is_success());
    }
}
