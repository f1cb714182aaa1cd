//! Confinement as a user gets it: through `ralph run`.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use super::forbidden::{Targets, assert_all_stopped};
use super::rig::Rig;
use super::under_each_backend;
use crate::support::world::{Finished, Running, story};

/// `ralph run` on one task, whose check is the script `check.sh` once an agent has written it.
fn run_command(rig: &mut Rig, agent: &str) -> Command {
    let config = json!({"verification": {"test": "[ ! -f check.sh ] || sh check.sh check"}});
    rig.write("project/.ralph/config.json", &config.to_string());
    rig.write("project/prd.json", &json!([story("A", &[])]).to_string());
    rig.write(
        ".gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n",
    );
    rig.write("shared/held", "");
    rig.set("RALPH_WRITABLE", &rig.path("shared").to_string_lossy());
    let in_project = |program| {
        let mut command = Command::new(program);
        command
            .current_dir(rig.path("project"))
            .env_clear()
            .envs(&rig.machine.variables);
        command
    };
    let start = "git init -q && git add prd.json .ralph && git commit -qm Start";
    Finished::of(in_project("sh".into()).args(["-c", start])).exits(0);
    let mut command = in_project(ralph::process::own_program().unwrap());
    command.args(["run", "--no-review", "--agent-cmd", agent]);
    command
}

under_each_backend!(an_agent_and_its_test_script_are_stopped, root, user);
fn an_agent_and_its_test_script_are_stopped(mut rig: Rig) {
    let targets = Targets::new(&mut rig);
    let check = format!("cd $TMPDIR; {} > ~/shared/$1", targets.script);
    rig.set("CHECK", &check);
    let agent = r#"echo "$CHECK" > check.sh; sh check.sh agent"#;
    let run = Finished::of(&mut run_command(&mut rig, agent)).exits(0);
    run.says(&format!(r#""host_ports": [{}]"#, targets.port));
    assert_all_stopped(&rig.read("shared/agent"));
    assert_all_stopped(&rig.read("shared/check"));
    assert!(rig.read("project/.ralph/audit.log").contains("agent.sock"));
}

under_each_backend!(a_killed_run_leaves_no_confined_process, user);
fn a_killed_run_leaves_no_confined_process(mut rig: Rig) {
    let agent = r#"if [ -f begun ]; then exit; fi; echo work > begun; trap '' TERM
        (setsid flock ~/shared/held sh -c 'echo ready; exec sleep 600' &)
        sleep 600"#;
    let mut command = run_command(&mut rig, agent);
    let mut run = Running::start(&mut command);
    run.wait_for("step");
    let held = File::open(rig.path("shared/held")).unwrap();
    assert!(held.try_lock().is_err());
    run.child.kill().unwrap();
    run.finish();
    held.lock().unwrap();
    Finished::of(&mut command).exits(0).says("task_landed");
    assert!(!fs::exists(rig.path("project/begun")).unwrap());
}
