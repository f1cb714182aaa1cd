//! Sandboxes that are built ahead or used again are as tight and as new as any other, and stay so.

use std::fs;
use std::sync::Arc;

use ralph::process::{Cancel, Ending, Flow, Job, descendants, set_guard_program, shell_argv};
use ralph::sandbox::{Access, Kind};

use super::rig::{PYTHON, Rig, isolated, succeed};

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

/// Runs `script`, and says whether its sandbox was new: there, the shell is the first process
/// after the warden and its few threads.
fn runs_in_a_new_sandbox(job: &Job, script: &str) -> bool {
    let mut job = job.clone();
    job.argv = shell_argv(&format!(
        "echo $$; for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done; {script}"
    ));
    let output = succeed(&job);
    output.lines().next().unwrap().parse::<u32>().unwrap() < 10
}

fn only_a_job_that_leaves_no_trace_passes_its_sandbox_on(rig: Rig) {
    // Where files have no time of birth, a workspace with a new entry counts as another one.
    fs::write(rig.workspace.join("work"), "").unwrap();
    let job = rig.job(rig.access(Kind::Check), "");
    let python = |code: &str| format!("{PYTHON} -ISc 'import ctypes, os, socket; {code}'");
    let libc = |call: &str| python(&format!("assert ctypes.CDLL(None).{call} >= 0"));
    for trace in [
        "sleep 600 &".into(),
        "touch /tmp/left".into(),
        "chmod 500 /tmp".into(),
        "touch $TMPDIR/../home/left".into(),
        "touch /dev/shm/left".into(),
        "mkdir /dev/left".into(),
        "kill 1".into(),
        "prlimit --pid 1 --nofile=100".into(),
        python("os.setpriority(os.PRIO_PROCESS, 1, 19)"),
        python("os.setpriority(os.PRIO_PGRP, 0, 19)"),
        "ionice -c 3 -p 1".into(),
        "chrt --batch -p 0 1".into(),
        python("os.sched_setaffinity(1, os.sched_getaffinity(0))"),
        libc("shmget(7, 100, 0o1600)"),
        libc("semget(7, 1, 0o1600)"),
        libc("msgget(7, 0o1600)"),
        libc("mq_open(b\"/left\", os.O_CREAT, 0o600, None)"),
        python(
            "server = socket.create_server((\"\", 3000)); \
             client = socket.create_connection((\"127.0.0.1\", 3000)); \
             server.accept()[0].close(); client.recv(1)",
        ),
    ] {
        assert!(runs_in_a_new_sandbox(&job, "touch work"), "before {trace}");
        assert!(!runs_in_a_new_sandbox(&job, &trace), "{trace}");
    }
    assert!(runs_in_a_new_sandbox(&job, ""));
}

#[test]
fn only_a_job_that_leaves_no_trace_passes_its_sandbox_on_as_root() {
    let scenario = only_a_job_that_leaves_no_trace_passes_its_sandbox_on;
    isolated("root", "bubblewrap", scenario);
}

#[test]
fn only_a_job_that_leaves_no_trace_passes_its_sandbox_on_as_a_user() {
    let scenario = only_a_job_that_leaves_no_trace_passes_its_sandbox_on;
    isolated("user", "bubblewrap", scenario);
}

#[test]
fn a_job_with_ports_gets_no_sandbox_whose_proxy_has_chosen_one() {
    let rig = rig("bubblewrap");
    let (sandbox, mut job) = (rig.sandbox().unwrap(), rig.job(rig.access(Kind::Check), ""));
    for (host_ports, is_new) in [(vec![], true), (vec![], false), (vec![5432], true)] {
        let access = Access {
            host_ports,
            ..rig.access(Kind::Check)
        };
        job.confinement = sandbox.confine(access, Arc::new(drop));
        assert_eq!(runs_in_a_new_sandbox(&job, ""), is_new);
    }
}

#[test]
fn no_signal_fails_a_call_for_a_jobs_own_priority_limits_or_semaphores() {
    let rig = rig("bubblewrap");
    let job = rig.job(rig.access(Kind::Check), "");
    let calls = "
import ctypes, os, resource, signal
libc, own = ctypes.CDLL(None), os.getpid()
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, .001, .001)
for _ in range(3000):
    os.nice(0)
    os.sched_setaffinity(own, os.sched_getaffinity(0))
    resource.prlimit(own, resource.RLIMIT_CORE, (0, 0))
    assert libc.semctl(libc.semget(7, 1, 0o1600), 0, 0) == 0
signal.setitimer(signal.ITIMER_REAL, 0)";
    let script = format!("nice ionice -c 3 {PYTHON} -ISc '{calls}'");
    assert!(runs_in_a_new_sandbox(&job, &script));
    assert!(!runs_in_a_new_sandbox(&job, ""));
}

#[test]
fn each_job_in_a_sandbox_has_its_own_ending_output_and_lock() {
    let rig = rig("bubblewrap");
    let mut job = rig.job(rig.access(Kind::Check), "");
    job.hold = Some(rig.path("hold"));
    let flip =
        format!("{PYTHON} -ISc 'import os; print(os.get_blocking(1)); os.set_blocking(1, False)'");
    let is_cut_short = "echo waits; exec sleep 600";
    for (script, ending, output) in [
        ("echo one; exit 3", Ending::Exited(3), "one\n"),
        (&flip, Ending::Exited(0), "True\n"),
        (&flip, Ending::Exited(0), "True\n"),
        ("kill -9 $$", Ending::Exited(137), ""),
        (is_cut_short, Ending::Stopped, "waits\n"),
        ("echo $TURN", Ending::Exited(0), "9\n"),
    ] {
        let mut job = job.clone();
        job.argv = shell_argv(script);
        job.env.push(("TURN".into(), Some(output.trim().into())));
        let mut stop = |_, line: &str| match line {
            "waits" => Flow::Stop,
            _ => Flow::Continue,
        };
        assert_eq!(job.watch(&Cancel::default(), &mut stop).unwrap(), ending);
        assert_eq!(fs::read_to_string(&job.log).unwrap(), output, "{script}");
        let hold = fs::File::open(rig.path("hold")).unwrap();
        assert!(hold.try_lock().is_ok(), "{script}");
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
        wait_for_the_wardens();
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
    let wardens = wait_for_the_wardens();
    for &warden in &wardens {
        rustix::process::kill_process(warden, rustix::process::Signal::KILL).unwrap();
    }
    // Only their guards are left once these have collected them.
    while descendants().count() > wardens.len() {
        std::thread::yield_now();
    }
    assert_eq!(succeed(&job), "ran\n");
}

/// Until there is one for each guard.
fn wait_for_the_wardens() -> Vec<rustix::process::Pid> {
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
            return wardens;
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
        let replace = || {
            fs::write(&next, "secret").unwrap();
            fs::rename(&next, &secret).unwrap();
        };
        let lines = lines_around(&rig, &job, replace);
        assert_eq!(lines, ["ready", "beside", "brief"], "{backend}");
    }
}

#[test]
fn an_env_file_that_appears_between_jobs_is_hidden() {
    for backend in ["bubblewrap", "landlock"] {
        let rig = rig(backend);
        let script = "cd ~/project; cat .env apps/web/.env.local apps/web/page 2>/dev/null; true";
        let job = rig.job(rig.access(Kind::Check), script);
        assert_eq!(succeed(&job), "");
        rig.write("project/apps/web/page", "page");
        for path in ["project/.env", "project/apps/web/.env.local"] {
            rig.write(path, "secret");
            assert_eq!(succeed(&job), "page", "{backend}");
        }
    }
}

#[test]
fn a_secret_that_appears_while_a_job_runs_is_hidden() {
    for backend in ["bubblewrap", "landlock"] {
        let mut rig = rig(backend);
        let config = tempfile::TempDir::new_in("/var/tmp").unwrap();
        fs::write(config.path().join("setting"), "beside\n").unwrap();
        rig.set("XDG_CONFIG_HOME", config.path().to_str().unwrap());
        let script = r#"echo ready; until [ -e go ]; do sleep 0.01; done
            cd "$XDG_CONFIG_HOME"; cat gh/hosts.yml 2>/dev/null; cat setting"#;
        let job = rig.job(rig.access(Kind::Check), script);
        let log_in = || {
            fs::create_dir(config.path().join("gh")).unwrap();
            fs::write(config.path().join("gh/hosts.yml"), "secret\n").unwrap();
        };
        assert_eq!(
            lines_around(&rig, &job, log_in),
            ["ready", "beside"],
            "{backend}"
        );
    }
}

/// What `job` prints, if `change` is made when it says that it is ready.
fn lines_around(rig: &Rig, job: &Job, change: impl Fn()) -> Vec<String> {
    let mut lines = Vec::new();
    let ending = job.watch(&Cancel::default(), &mut |_, line| {
        if line == "ready" {
            change();
            fs::write(rig.workspace.join("go"), "").unwrap();
        }
        lines.push(line.to_owned());
        Flow::Continue
    });
    assert!(ending.unwrap().is_success(), "{lines:?}");
    lines
}
