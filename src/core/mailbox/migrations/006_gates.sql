-- Format 6 adds gates with their rounds, and what sessions are to be told of each other's work.

-- step: adding gates and collisions

-- A Gates as JSON. NULL for a task with none.
ALTER TABLE tasks ADD COLUMN gates TEXT;
-- For a review: the id of the task whose work it judges.
ALTER TABLE tasks ADD COLUMN review_of TEXT;
-- When its receiver made the report that is at the gates, or was there when the task ended. It is then not in hand.
ALTER TABLE assignments ADD COLUMN claimed_at REAL;
-- A worktree that the session has entered by itself, and works in now.
ALTER TABLE sessions ADD COLUMN worktree TEXT;
-- Whether it carries a review or a rework. Rounds bound the wakes for those, so the limit on wakes does not.
ALTER TABLE deliveries ADD COLUMN is_bounded INTEGER NOT NULL DEFAULT 0;
CREATE INDEX deliveries_bounded ON deliveries (recipient, standing) WHERE is_bounded AND standing IS NOT NULL;

CREATE TABLE rounds (
    task     INTEGER NOT NULL REFERENCES tasks (seq) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    -- These four follow from the round, and are stored only to be indexed. `mover` is 'worker' or 'operator'.
    mover    TEXT,
    is_moving_its_branch INTEGER NOT NULL,
    work_commit TEXT,
    files    TEXT NOT NULL,
    -- A Round as JSON.
    round    TEXT NOT NULL,
    UNIQUE (task, position)
) STRICT;
CREATE INDEX rounds_by_mover ON rounds (mover) WHERE mover IS NOT NULL;
CREATE INDEX rounds_by_commit ON rounds (work_commit) WHERE work_commit IS NOT NULL;
CREATE INDEX rounds_moving ON rounds (task) WHERE is_moving_its_branch;

-- The PATH with which the operator last sent or retried a task with gates. It has one row at most.
CREATE TABLE operator_path (one INTEGER PRIMARY KEY CHECK (one = 1), search_path TEXT NOT NULL) STRICT;

-- The files that each live session's edit tools have named.
CREATE TABLE edits (path TEXT NOT NULL, party TEXT NOT NULL, PRIMARY KEY (path, party)) STRICT, WITHOUT ROWID;
CREATE INDEX edits_by_party ON edits (party);

-- Each clash has a row for both of its sessions. One that has passed stays, so that it is told only once.
CREATE TABLE clashes (
    party      TEXT NOT NULL,
    other      TEXT NOT NULL,
    kind       TEXT NOT NULL,
    path       TEXT NOT NULL,
    is_present INTEGER NOT NULL DEFAULT 1,
    is_told    INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (party, other, kind, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX clashes_untold ON clashes (party) WHERE is_present AND NOT is_told;
CREATE INDEX clashes_by_other ON clashes (other);

-- Word of a landing that a session has yet to be given.
CREATE TABLE landing_news (seq INTEGER PRIMARY KEY, party TEXT NOT NULL, text TEXT NOT NULL) STRICT;
CREATE INDEX landing_news_by_party ON landing_news (party);
