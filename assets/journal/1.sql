CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    -- The task file, relative to the repository if it lies in it.
    source TEXT NOT NULL,
    branch TEXT NOT NULL,
    type TEXT GENERATED ALWAYS AS (record ->> 'type') STORED,
    -- One line of `ralph run --json`.
    record TEXT NOT NULL
);
