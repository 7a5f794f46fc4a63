-- A message is indexed under its seq, and a pattern under the negative of its own. The text stays in their tables.
CREATE VIRTUAL TABLE search USING fts5(
    task, result, names, projects UNINDEXED,
    content = '', contentless_delete = 1, contentless_unindexed = 1, tokenize = 'porter unicode61 remove_diacritics 2'
);
-- The last event whose message has been indexed. The index follows the events, so a send never waits for it.
CREATE TABLE search_progress (event INTEGER NOT NULL) STRICT;
INSERT INTO search_progress VALUES (0);

CREATE TABLE patterns (
    seq           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    project       TEXT NOT NULL,
    author        TEXT NOT NULL,
    outcome       TEXT NOT NULL,
    created_at    REAL NOT NULL,
    superseded_by TEXT,
    -- The latest attestation decides it.
    standing      TEXT NOT NULL DEFAULT 'unverified',
    -- Append only.
    attestations  TEXT NOT NULL DEFAULT '[]',
    description   TEXT NOT NULL,
    lesson        TEXT NOT NULL
) STRICT;

CREATE TABLE memories (
    seq            INTEGER PRIMARY KEY AUTOINCREMENT,
    presence       TEXT NOT NULL,
    zone           TEXT NOT NULL,
    event_id       TEXT NOT NULL,
    state          TEXT NOT NULL,
    reason         TEXT NOT NULL,
    enqueued_at    REAL NOT NULL,
    updated_at     REAL NOT NULL,
    -- Committed before the first byte of the POST.
    post_attempted INTEGER NOT NULL DEFAULT 0,
    object_id      TEXT,
    verified_by    TEXT,
    attempts       INTEGER NOT NULL DEFAULT 0,
    failure        TEXT,
    -- Set while it is parked: posted, and yet the service has no receipt.
    observation    TEXT,
    resolution     TEXT,
    envelope       TEXT NOT NULL,
    -- Frozen at staging.
    request        TEXT,
    UNIQUE (presence, zone, event_id)
) STRICT;
CREATE INDEX memories_by_state ON memories (state, presence, zone);
CREATE INDEX memories_in_trouble ON memories (seq) WHERE failure IS NOT NULL AND resolution IS NULL;
