//! The supervisor, with real processes under the real guard.

use std::fs::{self, File};
use std::time::Duration;

use ralph::process::{Cancel, Ending, Flow, Job, Stream, set_guard_program};
use rustix::process::{Pid, test_kill_process};
use tempfile::TempDir;

/// Starts an orphan in a session of its own that ignores SIGTERM, and prints its id.
const ESCAPEE: &str = r#"mkfifo ready
(setsid sh -c 'trap "" TERM; echo $$ > ready; exec sleep 600' &)
cat ready"#;

fn job(script: &str) -> (TempDir, Job) {
    set_guard_program(env!("CARGO_BIN_EXE_ralph"));
    let dir = TempDir::new().unwrap();
    let job = Job::shell(
        script,
        dir.path(),
        &dir.path().join("logs/job"),
        Duration::MAX,
    );
    (dir, job)
}

fn run(job: &Job) -> (Ending, String) {
    (job.run(&Cancel::default()).unwrap(), log(job))
}

fn log(job: &Job) -> String {
    fs::read_to_string(&job.log).unwrap()
}

fn is_alive(pid: &str) -> bool {
    test_kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap()).is_ok()
}

#[test]
fn output_is_merged_in_order_and_the_code_is_kept() {
    let (_dir, job) = job("cat; echo a; echo b >&2; printf c; exit 3");
    assert_eq!(run(&job), (Ending::Exited(3), "a\nb\nc".into()));
}

#[test]
fn input_environment_and_directory_reach_the_command() {
    let (dir, mut job) = job(r#"cat; echo "$A ${B-unset} $PWD""#);
    job.stdin = Some(dir.path().join("input"));
    fs::write(dir.path().join("input"), "brief\n").unwrap();
    job.env = vec![
        ("A".into(), Some("a".into())),
        ("B".into(), Some("b".into())),
        ("B".into(), None),
    ];
    assert_eq!(
        run(&job).1,
        format!("brief\na unset {}\n", dir.path().display())
    );
}

#[test]
fn a_missing_program_is_127_and_a_missing_directory_is_an_error() {
    let (dir, mut job) = job("");
    job.argv = vec!["no-such-program".into()];
    assert_eq!(
        run(&job),
        (
            Ending::Exited(127),
            "no-such-program: command not found\n".into()
        )
    );
    job.dir = dir.path().join("gone");
    let error = job.run(&Cancel::default()).unwrap_err();
    assert!(
        format!("{error:#}").contains("gone is not a directory"),
        "{error:#}"
    );
}

#[test]
fn a_job_that_signals_its_own_group_spares_the_guard() {
    let (_dir, job) = job("kill -9 0");
    assert_eq!(run(&job).0.to_string(), "was killed by SIGKILL");
}

#[test]
fn what_a_finished_command_left_behind_is_ended() {
    let (_dir, job) = job(ESCAPEE);
    let (ending, pid) = run(&job);
    assert_eq!(ending, Ending::Exited(0));
    assert!(!is_alive(&pid));
}

#[test]
fn cancelling_asks_first_and_holds_the_lock_until_the_tree_is_dead() {
    let (dir, mut job) = job(&format!(
        "trap 'echo asked; exit' TERM\n{ESCAPEE}\nsleep 600 & wait"
    ));
    let hold = dir.path().join("hold");
    job.hold = Some(hold.clone());
    let is_free = || File::open(&hold).unwrap().try_lock().is_ok();
    let (parent, mut lines) = (Cancel::default(), Vec::new());
    let ending = job.watch(&parent.child(), &mut |stream, line| {
        assert!(!is_free());
        lines.extend((stream == Stream::Stdout).then(|| line.to_owned()));
        parent.cancel();
        Flow::Continue
    });
    assert_eq!(ending.unwrap(), Ending::Cancelled);
    assert_eq!(lines[1], "asked");
    assert!(!is_alive(&lines[0]) && is_free());
}

#[test]
fn limits_end_a_job() {
    let (_dir, mut job) = job("sleep 600");
    job.idle_timeout = Some(Duration::from_millis(50));
    assert_eq!(run(&job).0, Ending::Silent);
    job.argv[2] = "while :; do echo busy; done".into();
    (job.timeout, job.idle_timeout) = (Duration::from_millis(50), Some(Duration::from_secs(600)));
    assert_eq!(run(&job).0, Ending::TimedOut);
}

#[test]
fn a_watcher_can_end_a_job_that_stays() {
    let (_dir, job) = job("echo $$ >&2; exec sleep 600");
    for flow in [Flow::Stop, Flow::Finished] {
        let ending = job.watch(&Cancel::default(), &mut |stream, _| {
            assert_eq!(stream, Stream::Stderr);
            flow
        });
        assert_eq!(ending.unwrap(), Ending::Stopped);
        assert!(!is_alive(&log(&job)));
    }
}

#[test]
fn a_job_does_not_start_under_an_exclusive_lock() {
    let (dir, mut job) = job("echo started");
    let hold = File::create(dir.path().join("hold")).unwrap();
    hold.lock().unwrap();
    (job.hold, job.timeout) = (Some(dir.path().join("hold")), Duration::from_millis(100));
    assert_eq!(run(&job), (Ending::TimedOut, String::new()));
}

#[test]
fn a_full_disk_is_an_error_and_ends_the_tree() {
    let (dir, mut job) = job(&format!("{ESCAPEE} > pid; echo output; sleep 600"));
    job.log = "/dev/full".into();
    let error = job.run(&Cancel::default()).unwrap_err();
    assert!(
        format!("{error:#}").contains("cannot write the log /dev/full"),
        "{error:#}"
    );
    assert!(!is_alive(
        &fs::read_to_string(dir.path().join("pid")).unwrap()
    ));
}

#[test]
fn the_guard_is_not_named_after_ralph() {
    let (_dir, job) = job("cat /proc/$PPID/comm; tr -d 0-9 < /proc/$PPID/cmdline");
    assert_eq!(run(&job).1, "job-guard\njob-guard\0--guard-a-job\0\0");
}

#[test]
fn a_job_that_prints_for_ever_is_stopped() {
    let (_dir, mut job) = job("exec yes");
    job.log = "/dev/null".into();
    assert_eq!(job.run(&Cancel::default()).unwrap(), Ending::Flooded);
}
