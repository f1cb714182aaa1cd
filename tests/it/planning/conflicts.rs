use serde_json::json;

use super::skill;
use crate::support::world::{Finished, World};

const NAME: &str = "git-conflict-resolver";

/// `main` adds tax to a price and `sale` takes a discount off it, each with a test.
fn shop() -> World {
    let world = World::new();
    let test = r#"for test in tests/*.sh; do sh "$test" || exit 1; done"#;
    world.write(
        ".ralph/config.json",
        &json!({"verification": {"test": test}}).to_string(),
    );
    world.write("price.sh", "echo $(($1))\n");
    world.write("legacy.sh", "echo old\n");
    world.write("tests/plain.sh", "test $(sh price.sh 5) = 5\n");
    world.commit("Start");
    world.git(&["switch", "-qc", "sale"]);
    world.write("price.sh", "echo $(($1 - ${OFF:-0}))\n");
    world.write("legacy.sh", "echo older\n");
    world.write("tests/sale.sh", "test $(OFF=1 sh price.sh 5) = 4\n");
    world.commit("Allow a discount");
    world.git(&["switch", "-q", "main"]);
    world.write("price.sh", "echo $(($1 + ${TAX:-0}))\n");
    world.git(&["rm", "-q", "legacy.sh"]);
    world.write("tests/tax.sh", "test $(TAX=1 sh price.sh 5) = 6\n");
    world.commit("Add tax");
    world
}

#[test]
fn only_a_resolution_that_passes_the_gates_reaches_the_checkout() {
    // The first agent leaves the markers, and the second drops one side.
    let agent = r#"agent-cmd=cat > "$SHARED/brief-$RALPH_ATTEMPT"; rm -f legacy.sh
        case $RALPH_ATTEMPT in
        2) echo 'echo $(($1 + ${TAX:-0}))' > price.sh;;
        3) echo 'echo $(($1 + ${TAX:-0} - ${OFF:-0}))' > price.sh;;
        esac"#;
    for operation in ["merge", "rebase"] {
        let world = shop();
        skill(&world, NAME, &["agent-cmd=exit 9"])
            .exits(0)
            .says("no file has a conflict");
        Finished::of(world.command("git").args([operation, "sale"])).exits(1);
        world.write("notes.txt", "mine");
        let conflicted = world.read("price.sh");
        skill(&world, NAME, &[agent, "attempts=2"])
            .exits(1)
            .says("test failed");
        assert_eq!(world.read("price.sh"), conflicted);

        skill(&world, NAME, &[agent])
            .exits(0)
            .says(&format!("git {operation} --continue"));
        let brief = std::fs::read_to_string(world.shared().join("brief-2")).unwrap();
        assert!(brief.contains("Allow a discount") && brief.contains("unresolved conflict"));
        let mut finish = world.command("git");
        Finished::of(
            finish
                .args([operation, "--continue"])
                .env("GIT_EDITOR", "true"),
        )
        .exits(0);
        assert_eq!(world.git(&["status", "--porcelain"]), "?? notes.txt");
        assert!(world.show("HEAD", "price.sh").contains("TAX:-0} - ${OFF"));
        assert!(!world.repo.join("legacy.sh").exists());
    }
}
