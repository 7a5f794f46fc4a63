-- The other machines of the hub that have been heard of. `state` is a Reach.
CREATE TABLE machines (
    name     TEXT PRIMARY KEY,
    state    TEXT NOT NULL,
    heard_at REAL
) STRICT, WITHOUT ROWID;

-- The aliases and pools that they may send to.
CREATE TABLE offers (alias TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- `side` is this mailbox's. `id` is the task's on its sender's machine, and `task` is its row here. A trip outlives
-- that row, so that a letter which comes late is still known for a repeat.
CREATE TABLE trips (
    seq        INTEGER PRIMARY KEY,
    machine    TEXT NOT NULL,
    side       TEXT NOT NULL,
    id         TEXT NOT NULL,
    number     INTEGER NOT NULL,
    task       INTEGER REFERENCES tasks (seq) ON DELETE SET NULL,
    -- Of this side's latest letter.
    version    INTEGER NOT NULL DEFAULT 0,
    is_open    INTEGER NOT NULL DEFAULT 1,
    changed_at REAL NOT NULL,
    -- The attachments of an Arrival's inputs.
    files      TEXT NOT NULL DEFAULT '[]',
    -- A Departure or an Arrival as JSON.
    state      TEXT NOT NULL,
    UNIQUE (machine, id, number, side)
) STRICT;
CREATE INDEX trips_by_task ON trips (task, side) WHERE task IS NOT NULL;
CREATE INDEX trips_open ON trips (machine, side) WHERE is_open;

-- The latest letter of each trip, until the other mailbox's receipt. A new one takes a new place in line.
CREATE TABLE letters (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    trip       INTEGER NOT NULL UNIQUE REFERENCES trips ON DELETE CASCADE,
    machine    TEXT NOT NULL,
    written_at REAL NOT NULL,
    is_urgent  INTEGER NOT NULL,
    files      TEXT NOT NULL,
    content    TEXT NOT NULL
) STRICT;
CREATE INDEX letters_by_machine ON letters (machine, seq);
