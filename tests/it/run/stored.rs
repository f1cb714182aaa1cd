//! What earlier releases stored must open whole.

use std::fs;

use crate::support::world::World;

#[test]
fn a_journal_of_version_1_is_read_and_resumed() {
    let world = World::new();
    world.write("PRD.md", "- [x] task 1\n- [ ] task 2\n- [ ] task 3\n");
    world.commit("Start");
    fs::create_dir(world.repo.join(".git/ralph")).unwrap();
    let journal = rusqlite::Connection::open(world.repo.join(".git/ralph/journal.db")).unwrap();
    journal
        .execute_batch(include_str!("../../../assets/journal/1.sql"))
        .unwrap();
    journal.pragma_update(None, "user_version", 1).unwrap();
    let records = include_str!("stored/journal-1.jsonl").lines();
    for record in records.clone() {
        let insert = "INSERT INTO events (source, branch, record) VALUES ('PRD.md', 'work', ?)";
        journal.execute(insert, [record]).unwrap();
    }
    drop(journal);

    assert_eq!(world.states(), ["done", "blocked", "pending"]);
    assert_eq!(
        world
            .ralph(&["logs", "--json", "-v"])
            .exits(0)
            .stdout
            .lines()
            .count(),
        records.count()
    );
    world
        .run("grep -q 'Try again' && touch done", &["--branch", "work"])
        .exits(1);
    assert_eq!(world.states(), ["done", "blocked", "done"]);
}
