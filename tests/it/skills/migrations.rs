use super::{add_gated_task, result_of, shared};
use crate::support::world::World;

const SKILL: &str = "schema-migration-governor";
const SQLITE: &str =
    "CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT, name TEXT);";

fn write(world: &World, name: &str, up: &str, down: &str) {
    world.write(&format!("db/migrations/{name}.up.sql"), up);
    world.write(&format!("db/migrations/{name}.down.sql"), down);
}

fn project(first: &str) -> World {
    let world = World::new();
    write(&world, "001_users", first, "DROP TABLE users;");
    world.commit("Start");
    world
}

/// Each finding as `line rule`, with a `?` after a warning.
#[track_caller]
fn findings(world: &World, arguments: &[&str], code: i32) -> String {
    let result = result_of(world, SKILL, arguments, code);
    let findings = result["findings"].as_array().unwrap().iter().map(|it| {
        let mark = if it["is_warning"] == true { "?" } else { "" };
        format!("{} {}{mark}", it["line"], it["rule"].as_str().unwrap())
    });
    findings.collect::<Vec<_>>().join(", ")
}

#[test]
fn sqlite_migrations_are_tried_up_and_down() {
    let world = project(SQLITE);
    let safe = "PRAGMA foreign_keys = ON;
        -- DROP TABLE users;
        CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT DEFAULT 'DROP TABLE users;');
        CREATE INDEX by_email ON users (email);
        CREATE TRIGGER tidy AFTER DELETE ON users BEGIN SELECT 1; DELETE FROM notes; END;";
    let undo = "DROP TRIGGER tidy; DROP INDEX by_email; DROP TABLE notes;";
    write(&world, "002_next", safe, undo);
    (world.ralph(&["skill", "run", SKILL]).exits(0))
        .says("ran 1 up and 1 down on a scratch SQLite database")
        .says("1 new migration: 0 errors, 0 warnings.");

    let add = "ALTER TABLE users ADD COLUMN age INTEGER;";
    let rebuild = "CREATE TABLE new (id INTEGER PRIMARY KEY, email TEXT);
        INSERT INTO new SELECT id, email FROM users; DROP TABLE users;
        ALTER TABLE new RENAME TO users;";
    let attach = format!("ATTACH '{}/made.db' AS other;", world.shared().display());
    for (up, down, code, expected) in [
        (add, "-- later", 1, "1 missing-rollback"),
        (add, "SELECT 1;", 1, "1 down-incomplete"),
        (
            add,
            "ALTER TABLE users DROP COLUMN agee;",
            1,
            "1 down-fails",
        ),
        (
            "ALTER TABLE user ADD COLUMN age INTEGER;",
            "SELECT 1;",
            1,
            "1 up-fails",
        ),
        (
            rebuild,
            "ALTER TABLE users ADD COLUMN name TEXT;",
            1,
            "1 drop-column",
        ),
        ("\nDROP TABLE users;", SQLITE, 1, "2 drop-table"),
        (&attach, "SELECT 1;", 0, "1 up-fails?"),
    ] {
        write(&world, "002_next", up, down);
        assert_eq!(findings(&world, &[], code), expected, "{up}");
    }
    assert!(!world.shared().join("made.db").exists());

    write(&world, "002_next", safe, undo);
    write(
        &world,
        "002_twin",
        add,
        "ALTER TABLE users DROP COLUMN age;",
    );
    write(
        &world,
        "001_users",
        &SQLITE.replace("name", "nick"),
        "DROP TABLE users;",
    );
    assert_eq!(
        findings(&world, &[], 1),
        "1 edited-migration, 1 duplicate-version, 1 duplicate-version"
    );
    let allow = "allow=duplicate-version, 001_users.up.sql:edited-migration";
    assert_eq!(findings(&world, &["--arg", allow], 0), "");
}

#[test]
fn postgres_migrations_are_read_and_said_not_to_be_run() {
    let world = project("CREATE TABLE users (id BIGSERIAL PRIMARY KEY, email TEXT, bio JSONB);");
    let safe = "CREATE TABLE teams (id BIGSERIAL PRIMARY KEY);
        CREATE INDEX ON teams (id);
        CREATE INDEX CONCURRENTLY by_email ON users (email);
        ALTER TABLE users ADD COLUMN team BIGINT NOT NULL DEFAULT 0;
        ALTER TABLE users ADD CONSTRAINT fk FOREIGN KEY (team) REFERENCES teams (id) NOT VALID;
        CREATE FUNCTION wipe() RETURNS void AS $$ BEGIN DELETE FROM users; END $$ LANGUAGE plpgsql;
        DELETE FROM users WHERE email IS NULL;";
    write(&world, "002_next", safe, "DROP TABLE teams;");
    (world.ralph(&["skill", "run", SKILL]).exits(0))
        .says("read as postgres, and not run")
        .says("0 errors, 0 warnings");

    let unsafe_ = "CREATE INDEX by_email ON users (email);
        FROBNICATE users;
        ALTER TABLE public.users DROP COLUMN bio;
        ALTER TABLE users ALTER COLUMN email TYPE varchar(20);
        ALTER TABLE users ALTER COLUMN email SET NOT NULL;
        ALTER TABLE users ADD COLUMN team BIGINT NOT NULL;
        ALTER TABLE users ADD COLUMN token uuid DEFAULT gen_random_uuid();
        ALTER TABLE users RENAME COLUMN email TO mail;
        LOCK TABLE users IN ACCESS EXCLUSIVE MODE;
        TRUNCATE users;";
    write(&world, "002_next", unsafe_, "SELECT 1;");
    assert_eq!(
        findings(&world, &[], 1),
        "1 blocking-index, 2 unread?, 3 drop-column, 4 change-type, 5 blocking-constraint, \
         6 required-column, 7 table-rewrite, 8 rename, 9 lock, 10 delete-all"
    );
}

#[test]
fn as_a_gate_it_sends_a_destructive_migration_back() {
    let world = project(SQLITE);
    add_gated_task(&world, &format!("ralph skill run {SKILL}"));
    let agent = format!(
        r#"cat > "$SHARED/brief"; cd db/migrations
        up='DROP COLUMN name'; down='ADD COLUMN name TEXT'
        if [ "$RALPH_ATTEMPT" = 2 ]; then up='ADD COLUMN age INT'; down='DROP COLUMN age'; fi
        echo "ALTER TABLE users $up;" > 002_a.up.sql; echo "ALTER TABLE users $down;" > 002_a.down.sql
        ralph skill run {SKILL}; echo $? >> "$SHARED/codes""#
    );
    world.run(&agent, &[]).exits(0);
    assert_eq!(shared(&world, "codes"), "1\n0\n");
    assert!(shared(&world, "brief").contains("dropping users.name loses its data"));
}
