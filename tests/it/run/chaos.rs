//! Seeded runs over random graphs, with slow, failing and conflicting agents, and kills.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::world::{Running, World, story};

/// Fails on a bad file, on two files that clash, and on a marker.
const CHECK: &str = r#"! ls bad-* 2>/dev/null && [ "$(ls clash-* 2>/dev/null | wc -l)" -le 1 ] && ! grep -s '^[<=>]' routes"#;

/// A task's title says how long it takes and how it behaves.
const AGENT: &str = r#"
    set -- $RALPH_TASK_TITLE
    sleep "$3"
    if [ $RALPH_ROLE = resolve ]; then sed -i '/^[<=>]/d' routes; exit; fi
    touch "done-$1"
    case $2:$RALPH_ATTEMPT in
        hopeless:*) touch "bad-$1"; echo "$RALPH_ATTEMPT" >> "done-$1";;
        clumsy:1) touch "bad-$1";;
        clashing:1) touch "clash-$1";;
        clumsy:*|clashing:*) rm -f "bad-$1" "clash-$1";;
        crowded:*) grep -qx "$1" routes || echo "$1" >> routes;;
    esac"#;

const KINDS: [&str; 8] = [
    "plain", "plain", "crowded", "crowded", "clumsy", "clashing", "clashing", "hopeless",
];

fn random_run(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut stories, mut doomed) = (Vec::<Value>::new(), HashSet::new());
    let ids: Vec<_> = (0..random.usize(6..12))
        .map(|task| format!("T{task}"))
        .collect();
    for (task, id) in ids.iter().enumerate() {
        let earlier: Vec<_> = ids[..task]
            .iter()
            .map(String::as_str)
            .filter(|_| random.u8(..5) == 0)
            .collect();
        let kind = KINDS[random.usize(..KINDS.len() - usize::from(doomed.len() > 1))];
        if kind == "hopeless" || earlier.iter().any(|id| doomed.contains(id)) {
            doomed.insert(id.as_str());
        }
        stories.push(story(id, &earlier));
        stories[task]["title"] = format!("{id} {kind} 0.{:03}", random.u32(..60)).into();
    }
    let world = World::with_tasks(stories.clone().into(), CHECK);
    world.write("routes", "first\n");
    world.commit("Add routes");
    let workers = random.usize(2..6).to_string();
    let mut options = vec!["-j", &workers, "--branch", "work", "--max-retries", "2"];
    options.extend(random.bool().then_some("--no-review"));

    for _ in 0..random.usize(1..5) {
        let mut run = Running::start(&mut world.run_command(AGENT, &options));
        (0..random.usize(1..50))
            .map_while(|_| run.next_event())
            .for_each(drop);
    }
    world
        .run(AGENT, &options)
        .exits(i32::from(!doomed.is_empty()));

    let landed = world.landed("work");
    let expected: HashSet<_> = ids
        .iter()
        .filter(|id| !doomed.contains(id.as_str()))
        .collect();
    assert_eq!(
        (landed.len(), landed.iter().collect()),
        (expected.len(), expected),
        "seed {seed}"
    );
    let commits = world.git(&["rev-list", "--reverse", "main..work"]);
    assert_eq!(commits.lines().count(), landed.len(), "seed {seed}");
    for (place, commit) in commits.lines().enumerate() {
        let story = stories
            .iter()
            .find(|story| story["id"] == landed[place])
            .unwrap();
        let is_before = |id: &Value| landed[..place].iter().any(|earlier| id == earlier);
        assert!(
            story["dependsOn"].as_array().unwrap().iter().all(is_before),
            "seed {seed}"
        );
        world.git(&["checkout", "--quiet", commit]);
        assert!(
            world
                .command("sh")
                .args(["-c", CHECK])
                .status()
                .unwrap()
                .success(),
            "seed {seed}: {commit}"
        );
        assert_eq!(
            world.read("prd.json").matches("true").count(),
            place + 1,
            "seed {seed}"
        );
        assert!(
            world.repo.join(format!("done-{}", landed[place])).exists(),
            "seed {seed}"
        );
    }
}

/// `CHAOS_SEEDS=200` runs more of them.
#[test]
fn every_commit_passes_and_every_task_lands_once_after_its_dependencies() {
    let seeds = std::env::var("CHAOS_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(random_run);
}
