//! The config line that comes with a denial is one that allows it.
#![cfg(target_os = "linux")]

use std::fs;

use serde_json::{Value, json};

use crate::support::world::{Finished, World};

/// Runs `command` as the set-up and as a check, and returns what each advised before it passed.
fn follow_the_advice(command: &str, backend: &str) -> [Value; 2] {
    [(command, "true"), ("true", command)].map(|(setup, check)| {
        let world = World::with_security(&["A"], json!({}));
        let home = world.outside.join("home");
        fs::create_dir(home.join("data")).unwrap();
        fs::create_dir(home.join(".cache")).unwrap();
        let run = |security: &Value| {
            let config = json!({
                "workspace": {"setup": setup}, "verification": {"test": check}, "security": security,
            });
            world.write(".ralph/config.json", &config.to_string());
            let options = ["--yes", "--no-review", "--max-retries=0", "--task=A"];
            let mut run = world.run_command("touch work", &options);
            Finished::of(run.env("RALPH_SANDBOX", backend).env("SHOP_KEY", "quince"))
        };
        let refused = run(&json!({}));
        assert_ne!(refused.code, Some(0));
        let (before, line) = refused.stderr.split_once(r#"add "security": "#).expect(&refused.stderr);
        let advice: Value = serde_json::from_str(line.split_once(" to .ralph").unwrap().0).unwrap();
        if before.ends_with("create it and ") {
            fs::create_dir(home.join(&advice["writable"][0].as_str().unwrap()[2..])).unwrap();
        }
        run(&advice).exits(0);
        advice
    })
}

#[test]
fn a_refused_write_names_the_users_own_folder() {
    for (command, folder, backend) in [
        ("touch ~/data/file", "~/data", "landlock"),
        ("mkdir -p ~/.cache/tool/v1", "~/.cache/tool", "bubblewrap"),
    ] {
        for advice in follow_the_advice(command, backend) {
            assert_eq!(advice, json!({"writable": [folder]}));
        }
    }
}

#[test]
fn a_variable_that_a_failed_command_missed_is_named() {
    for advice in follow_the_advice(r#": "${SHOP_KEY?}""#, "bubblewrap") {
        assert_eq!(advice, json!({"env": ["SHOP_KEY"]}));
    }
}
