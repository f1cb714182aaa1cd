use std::fs;
use std::os::unix::fs::symlink;

use crate::support::world::{Finished, World};

#[test]
fn the_demo_needs_only_git_and_a_shell_and_catches_both_mistakes() {
    let mut world = World::new();
    let (bin, temporary) = (world.outside.join("bin"), world.outside.join("t m p"));
    fs::create_dir(&bin).unwrap();
    fs::create_dir(&temporary).unwrap();
    for program in ["git", "sh"] {
        symlink(which::which(program).unwrap(), bin.join(program)).unwrap();
    }
    let no_identity =
        "[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n[core]\nautocrlf = true\n";
    fs::write(world.outside.join("home/.gitconfig"), no_identity).unwrap();

    let mut demo = world.ralph_command(&["demo"]);
    let demo = Finished::of(demo.env("PATH", &bin).env("TMPDIR", &temporary))
        .exits(0)
        .says("are scripted")
        .says("expected 12.05, got 12.5")
        .says("[US-3] turned down: integrity")
        .says("alias ralph=");
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    let cd = demo
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("  cd "));
    world.repo = shlex::split(cd.unwrap()).unwrap().remove(0).into();
    assert!(world.repo.starts_with(&temporary));
    assert_eq!(world.landed("ralph/demo"), ["US-1", "US-2", "US-3"]);
    let here = demo.stdout.split("  cd ").nth(1).unwrap().lines().skip(1);
    let offered: Vec<_> = here.take_while(|line| !line.is_empty()).collect();
    assert_eq!(offered.len(), 4);
    for line in offered {
        let words = shlex::split(line).unwrap();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        match words[0] {
            "git" => drop(world.git(&words[1..])),
            _ => drop(world.ralph(&words[1..]).exits(0)),
        }
    }
    Finished::of(world.command("sh").arg("tests/run.sh"))
        .exits(0)
        .says("total adds up the items")
        .says("1..7");
    assert_eq!(world.read("report.html").matches(">met<").count(), 6);
}

#[test]
fn the_demo_takes_up_its_own_folder_and_no_other() {
    let world = World::new();
    world.write("mine/notes.txt", "mine");
    world
        .ralph(&["demo", "mine"])
        .exits(2)
        .says("mine is not empty");
    world
        .ralph(&["demo", "mine/notes.txt"])
        .exits(2)
        .says("new or empty folder");
    assert_eq!(world.repo.join("mine").read_dir().unwrap().count(), 1);
    world
        .ralph(&["demo", "new", "--engine", "nope"])
        .exits(2)
        .says("unknown engine");
    world
        .ralph(&["demo", "new", "--engine", "claude"])
        .exits(2)
        .says("claude auth login");
    assert!(!world.repo.join("new").exists());

    world.ralph(&["demo", "new"]).exits(0);
    let again = world.ralph(&["demo", "new"]).exits(0).says("3 done");
    assert!(!again.stdout.contains("attempt 1"), "{}", again.stdout);
}
