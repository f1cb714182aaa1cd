use serde_json::{Value, json};

use super::skill;
use crate::support::world::{World, story};

const NAME: &str = "multi-service-orchestrator";

/// Listens only once the service that it calls answers.
const SERVER: &str = r#"const http = require("node:http");
Promise.resolve(UPSTREAM).then((text) =>
  http.createServer((_, response) => response.end(text)).listen(process.env.PORT, "127.0.0.1"));
"#;

/// `front` calls `till` over HTTP. `till` imports `money`, and its manifest does not say so.
fn monorepo() -> World {
    let world = World::new();
    for (dir, start) in [
        ("apps/front", true),
        ("apps/till", true),
        ("libs/money", false),
    ] {
        let mut manifest =
            json!({"name": dir.replace('/', "-"), "scripts": {"test": "node --test"}});
        if start {
            manifest["scripts"]["start"] = json!("node server.js");
        }
        world.write(&format!("{dir}/package.json"), &manifest.to_string());
        let test = "require('node:test')('loads', () => { require('../index.js') });\n";
        world.write(&format!("{dir}/test/load.test.js"), test);
        world.write(
            &format!("{dir}/index.js"),
            "exports.price = () => '5 EUR';\n",
        );
    }
    world.write(
        "apps/till/index.js",
        "exports.price = require('../../libs/money').price();\n",
    );
    world.write(
        "apps/till/server.js",
        &SERVER.replace("UPSTREAM", "require('./index.js').price"),
    );
    let call = "fetch(process.env.TILL_URL).then((it) => it.text())";
    world.write("apps/front/server.js", &SERVER.replace("UPSTREAM", call));
    let tasks = [story("A", &[]), story("B", &["A"])];
    world.write("prd.json", &json!({"userStories": tasks}).to_string());
    world.commit("Start");
    world
}

fn affected(world: &World) -> Vec<String> {
    let output = world
        .ralph(&["skill", "run", NAME, "--json"])
        .exits(0)
        .stdout;
    let answer: Value = serde_json::from_str(&output).unwrap();
    answer["result"]["affected"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

#[test]
fn a_change_affects_what_may_use_it_and_in_doubt_everything() {
    let world = monorepo();
    let all = ["apps/front", "apps/till", "libs/money"];
    assert_eq!(affected(&world), [""; 0]);
    for (path, expected) in [
        ("apps/front/new.js", &all[..1]),
        ("libs/money/new.js", &all[1..]),
        ("apps/front/package-lock.json", &all),
        ("tsconfig.base.json", &all),
    ] {
        world.write(path, "{}");
        assert_eq!(affected(&world), expected, "{path}");
        world.commit("Change");
    }
    for (path, content) in [
        (
            "tsconfig.base.json",
            r#"{"paths": {"@cash": ["libs/money"]}}"#,
        ),
        (
            "apps/front/new.js",
            "fs.readdirSync(path.join(__dirname, '..', '..'))",
        ),
        (
            "apps/front/package.json",
            r#"{"devDependencies": {"apps-till": "*"}}"#,
        ),
    ] {
        world.write(path, content);
        world.commit("Lead to the library");
        world.write("libs/money/new.js", "changed");
        assert_eq!(affected(&world), all, "{path}");
        world.git(&["reset", "-q", "--hard", "HEAD~"]);
    }
}

#[test]
fn services_start_in_order_and_a_broken_one_is_named() {
    let world = monorepo();
    let command =
        "command=node -e 'fetch(process.env.FRONT_URL).then((it) => it.text()).then(console.log)'";
    skill(&world, NAME, &[command])
        .exits(0)
        .says("till is healthy at $TILL_URL\nfront is healthy at $FRONT_URL\n5 EUR");
    world.write(
        "Procfile",
        "release: false\nweb: node apps/till/server.js\n",
    );
    skill(&world, NAME, &["command=exit 3"])
        .exits(1)
        .says("web is healthy")
        .says("exited with 3");
    world.write("libs/money/index.js", "throw new Error('no rates');");
    skill(&world, NAME, &[command])
        .exits(1)
        .says("web exited with 1")
        .says("no rates");
}

#[test]
fn a_run_skips_the_gates_of_packages_that_a_task_cannot_reach() {
    let world = monorepo();
    let agent = r#"case $RALPH_TASK_ID in
        A) echo 'exports.title = 1;' >> apps/front/index.js;;
        B) echo 'exports.cost = () => 5;' > libs/money/index.js;;
        esac"#;
    world
        .run(agent, &["--max-retries", "0"])
        .exits(1)
        .says("test (apps/till) failed");
    assert_eq!(world.states(), ["done", "blocked"]);
    let message = world.git(&["log", "-1", "--format=%B", &world.branch()]);
    for receipt in [
        "test (apps/front) passed",
        "test (apps/till) skipped (not affected)",
    ] {
        assert!(message.contains(receipt), "{message}");
    }
}
