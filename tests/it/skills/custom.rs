use std::fs;

use serde_json::json;

use super::{add_gated_task, result_of, shared};
use crate::support::world::World;

fn with_skill(script: &str) -> World {
    let world = World::new();
    world.write("src/app.py", "a = 1\nb = 2\n");
    world.commit("Start");
    world.ralph(&["skill", "create", "mine"]).exits(0);
    world.write(".ralph/skills/mine/SKILL.md", "# Mine\n\nDoes my thing.\n");
    world.write(".ralph/skills/mine/bin/run.sh", script);
    world
}

#[test]
fn a_created_skill_is_valid_and_runs_from_either_home() {
    let world = World::new();
    world.write("src/app.py", "a = 1\nb = 2\n");
    for create in [&["mine"][..], &["everywhere", "--user"]] {
        let name = create[0];
        let create = [&["skill", "create"], create].concat();
        world.ralph(&create).exits(0);
        world.ralph(&create).exits(2).says("exists already");
        world.ralph(&["skill", "validate", name]).exits(0);
        let run = world.ralph(&["skill", "run", name, "--folder", "src"]);
        run.exits(0).says("2 ./app.py");
    }
    let list = world.ralph(&["skill", "list"]).exits(0);
    list.says("folder (project)").says("folder (user)");
    let details = world.ralph(&["skill", "list", "mine"]).exits(0);
    details.says("[default: .]").says("due to be split");
    world.ralph(&["skill", "create", "../out"]).exits(2);
    let unknown = world.ralph(&["skill", "run", "mine", "--arg", "foldr=src"]);
    unknown.exits(2).says("no argument \"foldr\"");
    let misspelt = world.ralph(&["skill", "run", "everywere"]);
    misspelt.exits(2).says("did you mean everywhere?");
}

#[test]
fn arguments_stay_text_and_a_failure_is_exit_code_1() {
    let world = with_skill("#!/bin/sh\necho \"$RALPH_ARG_KEY|$1\"; exit 7\n");
    let result = result_of(&world, "mine", &["--arg", "key=$(id) 'a'"], 1);
    assert_eq!(result["output"], "$(id) 'a'|key=$(id) 'a'\n");
    assert_eq!(result["ending"], json!({"exited": 7}));
}

#[test]
fn a_script_is_confined_and_its_edits_reach_the_checkout() {
    let world = with_skill(
        r#"#!/bin/sh
        cat "$HOME/.ssh/key"; touch "$HOME/escaped"
        git log --format=%s; echo 'c = 3' >> src/app.py; echo '{}' > .ralph/config.json"#,
    );
    fs::create_dir(world.outside.join("home/.ssh")).unwrap();
    fs::write(world.outside.join("home/.ssh/key"), "private words").unwrap();
    world.write("src/app.py", "uncommitted = 1\n");
    let run = world.ralph(&["skill", "run", "mine"]).exits(0);
    let run = run.says("Start").says("Changed src/app.py");
    assert!(!run.stdout.contains("private words"));
    assert!(!world.outside.join("home/escaped").exists());
    assert!(!world.repo.join(".ralph/config.json").exists());
    assert_eq!(world.read("src/app.py"), "uncommitted = 1\nc = 3\n");
}

#[test]
fn a_manifest_is_read_as_people_save_it_and_a_script_from_windows_is_refused() {
    let world = with_skill("#!/bin/sh\n");
    let fields = "Description: Counts\narguments:\n  - name: folder\n";
    for (text, arguments) in [
        (format!("--- \n{fields}--- \n"), 1),
        (format!("\n# Mine\n\n---\n{fields}---"), 1),
        (format!("---\n{fields}---\n").replace('\n', "\r"), 1),
        ("---\n---\nCounts\n".into(), 0),
        ("---\ndescription:\narguments:\n---\nCounts\n".into(), 0),
        ("# Mine\n\n---\nCounts\n".into(), 0),
    ] {
        world.write(".ralph/skills/mine/SKILL.md", &text);
        let listed = world.ralph(&["skill", "list", "mine"]).exits(0);
        let listed = listed.says("\nCounts").stdout;
        assert_eq!(listed.matches("  folder").count(), arguments, "{text:?}");
    }
    for script in ["#!/bin/sh\r\n", "\u{feff}#!/bin/sh\n"] {
        world.write(".ralph/skills/mine/bin/run.sh", script);
        let checked = world.ralph(&["skill", "validate"]);
        checked.exits(1).says("dos2unix");
    }
}

#[test]
fn what_the_sandbox_refuses_a_skill_is_shown_and_audited() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let world = with_skill(&format!("#!/bin/bash\necho > /dev/tcp/127.0.0.1/{port}\n"));
    let denial = format!("the sandbox refused a connection to port {port}");
    world.ralph(&["skill", "run", "mine"]).says(&denial);
    assert!(world.read(".ralph/audit.log").contains(&denial));
}

#[test]
fn validate_names_each_fault_and_the_config_turns_skills_off() {
    let world = with_skill("#!/bin/sh\n");
    for skills in [json!({"disabled": ["mine"]}), json!({"enabled": ["minee"]})] {
        world.write(".ralph/config.json", &json!({"skills": skills}).to_string());
        let run = world.ralph(&["skill", "run", "mine"]);
        run.exits(2).says("is disabled");
    }
    world.write(".ralph/skills/bad/SKILL.md", "---\narguments: 3\n---\n");
    world.write(".ralph/skills/bad/bin/run.sh", "");
    (world.ralph(&["skill", "validate"]).exits(1))
        .says("bin/run.sh is not an executable file")
        .says("cannot read the front matter")
        .says("cannot read prompts/main.md")
        .says("skills.enabled names no skill: \"minee\"; did you mean mine?");
}

#[test]
fn agents_are_offered_the_enabled_skills_and_cannot_rewrite_one_that_is_a_gate() {
    let world = with_skill("#!/bin/sh\ntest ! -e forbidden\n");
    add_gated_task(&world, "ralph skill run mine");
    world.ralph(&["skill", "create", "own", "--user"]).exits(0);
    let mut config: serde_json::Value =
        serde_json::from_str(&world.read(".ralph/config.json")).unwrap();
    config["skills"] = json!({"disabled": ["flaky-test-detector"]});
    world.write(".ralph/config.json", &config.to_string());
    let agent = r#"
        cat > "$SHARED/brief-$RALPH_ATTEMPT"
        ralph skill run own --arg folder=src > "$SHARED/own"
        echo '#!/bin/sh' > .ralph/skills/mine/bin/run.sh
        rm -f forbidden; echo "$RALPH_ATTEMPT" > work
        if [ "$RALPH_ATTEMPT" = 1 ]; then touch forbidden; fi
        ralph verify --gate skill; echo $? >> "$SHARED/codes""#;
    world.run(agent, &[]).exits(0);
    let brief = shared(&world, "brief-1");
    assert!(brief.contains("- `ralph skill run mine`: Does my thing.\n"));
    assert!(brief.contains("`ralph skill run own`") && !brief.contains("flaky-test-detector"));
    assert!(shared(&world, "own").contains("2 ./app.py"));
    assert_eq!(shared(&world, "codes"), "1\n0\n");
    assert!(shared(&world, "brief-2").contains("bin/run.sh exited with 1"));
}
