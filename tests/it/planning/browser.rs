use serde_json::json;

use super::skill;
use crate::support::Loopback;
use crate::support::world::{World, story};

const NAME: &str = "browser-verifier";

const PAGE: &str = r#"<!doctype html><title>Shopping</title><link rel="icon" href="data:,">
<h1>Shopping</h1><p id="empty">Nothing to buy</p><ul></ul>
<form><label>Item <input id="item"></label><button>Add item</button></form>
<script>
document.forms[0].onsubmit = (event) => {
  event.preventDefault();
  document.querySelector("ul").append(Object.assign(document.createElement("li"), { textContent: "Buy " + item.value }));
  empty.hidden = true;
};
</script>"#;

#[test]
fn steps_pass_on_a_sound_app_and_find_a_broken_button() {
    let world = World::new();
    world.write("index.html", PAGE);
    let output = format!("output={}", world.shared().display());
    let steps = "steps=type Item 'oat; milk'; click Add item; expect 'Buy oat; milk'; screenshot\n\
                 type #item tea; press enter; expect Buy tea; expect-no Nothing to buy";
    skill(&world, NAME, &[steps, &output])
        .exits(0)
        .says("passed 8 steps");
    for name in ["index-desktop", "index-2-desktop", "index-phone"] {
        let image = std::fs::read(world.shared().join(format!("{name}.png"))).unwrap();
        assert!(image.starts_with(b"\x89PNG"));
    }
    skill(&world, NAME, &["steps=wave Item"])
        .exits(2)
        .says("\"wave Item\" is not a step");

    // The page loads well, and fails only when it is used.
    let server = Loopback::serve(|request| {
        let page = PAGE.replace("item.value", "itme.value");
        let _ = request.respond(tiny_http::Response::from_data(page));
    });
    let url = format!("url={}/list", server.url);
    skill(&world, NAME, &[&url, steps, &output])
        .exits(1)
        .says("/list: step 3, expect \"Buy oat; milk\": the page does not show it")
        .says("itme is not defined");
}

#[test]
fn an_agent_can_use_the_browser_and_services_from_its_workspace() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    world.write("index.html", PAGE);
    world.write(
        "Procfile",
        "web: python3 -m http.server --bind 127.0.0.1 $PORT\n",
    );
    world.commit("Add a page");
    let agent = r#"echo done > notes.txt
        ralph skill run multi-service-orchestrator \
            'ralph skill run browser-verifier "$WEB_URL" --steps "expect Nothing to buy"' > "$SHARED/said" 2>&1"#;
    world.run(agent, &[]).exits(0);
    let said = std::fs::read_to_string(world.shared().join("said")).unwrap();
    assert!(said.contains("passed 1 step"), "{said}");
}
