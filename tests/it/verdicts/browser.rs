//! Gate 5, in real Chromium.

use std::fs;

use serde_json::{Value, json};

use super::stage::{cheat, honest, message, play, project};
use crate::support::world::{Finished, story};

const PAGE: (&str, &str) = ("index.html", "<!doctype html><h1>Shop</h1>\n");
const THROWS: &str = "echo '<script>missing()</script>' >> index.html";

#[test]
fn a_broken_page_does_not_land_and_a_good_one_is_shown_to_the_reviewer() {
    let world = project(&[PAGE]);
    let cases = [
        cheat("throws", "missing is not defined", THROWS),
        honest("prices", "echo '<p>Prices</p>' >> index.html"),
    ];
    let played = play(&world, &cases, &[]);

    assert!(message(&world, "prices").contains("Ralph-Check: visual passed"));
    let kept = &played.events("prices", "checked")[0]["screenshots"];
    for (index, name) in ["index-desktop.png", "index-phone.png"].iter().enumerate() {
        let image = fs::read(world.repo.join(".ralph/screenshots").join(name)).unwrap();
        assert!(image.starts_with(b"\x89PNG"));
        assert_eq!(image, fs::read(kept[index].as_str().unwrap()).unwrap());
    }
    let folder = played.events("prices", "review_started")[0]["folder"]
        .as_str()
        .unwrap();
    let brief = fs::read_to_string(format!("{folder}/brief.md")).unwrap();
    assert!(brief.contains("index-phone.png"), "{brief}");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn verify_loads_the_checkouts_pages() {
    let world = project(&[(
        "index.html",
        "<!doctype html><h1>Shop</h1><img src=lost.png>",
    )]);
    let mut command = world.ralph_command(&["verify", "--gate", "5", "--json"]);
    let finished = Finished::of(command.env("TMPDIR", world.shared()))
        .exits(1)
        .says("lost.png");
    let result: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert!(fs::exists(result["screenshots"][0].as_str().unwrap()).unwrap());
}

#[test]
fn without_a_browser_the_gate_says_that_it_did_not_run() {
    let tasks = json!({"userStories": [story("A", &[])]}).to_string();
    let world = project(&[PAGE, ("prd.json", &tasks)]);
    world.commit("Start");
    for (mut command, code) in [
        (world.run_command(THROWS, &[]), 0),
        (world.ralph_command(&["verify"]), 2),
    ] {
        let finished = Finished::of(command.env("RALPH_BROWSER", "no-such-browser"));
        finished.exits(code).says("visual did not run");
    }
    assert!(message(&world, "A").contains("Ralph-Check: visual did not run"));
}
