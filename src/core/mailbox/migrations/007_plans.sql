-- Format 7 adds pools and plans. A task that no member has yet is assigned to the party `nobody`.

-- step: adding pools and plans

-- A pool exists while it has a member. `plan` is set for one that a plan has started.
CREATE TABLE pool_members (pool TEXT NOT NULL, alias TEXT NOT NULL, plan TEXT, UNIQUE (pool, alias)) STRICT;
CREATE INDEX pool_members_by_alias ON pool_members (alias);

-- Whether the worker chooses its receiver: it was sent to a pool, or is a plan's.
ALTER TABLE tasks ADD COLUMN is_pooled INTEGER NOT NULL DEFAULT 0;
-- The id of the step that it carries out or reviews. Its tag is then the plan's name.
ALTER TABLE tasks ADD COLUMN step TEXT;
-- How many members have gone with it, since it was sent or the operator last retried it.
ALTER TABLE tasks ADD COLUMN outlived INTEGER NOT NULL DEFAULT 0;
-- A Preparations as JSON: what was last done to its receiver's folder for it.
ALTER TABLE tasks ADD COLUMN preparations TEXT;
-- A pool's queue. Reviews lead, since each keeps another member waiting.
CREATE INDEX tasks_unassigned ON tasks (target, review_of IS NULL, seq) WHERE waits_for = 'member' AND ending IS NULL;
CREATE INDEX tasks_with_members ON tasks (seq) WHERE is_pooled AND waits_for IS NULL AND ending IS NULL;
CREATE INDEX tasks_to_prepare ON tasks (seq) WHERE waits_for = 'preparation' AND ending IS NULL;

-- Its first delivery. `delivered_at` starts again with each round.
ALTER TABLE assignments ADD COLUMN began_at REAL;
-- When its task went back to the pool, and whether its party has yet to be told so.
ALTER TABLE assignments ADD COLUMN lost_at REAL;
ALTER TABLE assignments ADD COLUMN is_owed_word INTEGER NOT NULL DEFAULT 0;
CREATE INDEX assignments_owed_word ON assignments (party) WHERE is_owed_word;

-- How often Courier has resumed it by itself since it last finished a task.
ALTER TABLE sessions ADD COLUMN resumes INTEGER NOT NULL DEFAULT 0;

CREATE TRIGGER task_given_to_member AFTER UPDATE OF party ON assignments WHEN old.party <> new.party BEGIN
    INSERT INTO count_changes VALUES (old.party, NULL, old.receipt, -1), (new.party, NULL, new.receipt, 1);
END;
CREATE TRIGGER task_returned_to_pool AFTER UPDATE OF assignment ON tasks BEGIN
    INSERT INTO count_changes SELECT party, old.tag, receipt, -1 FROM assignments WHERE task = old.seq AND number = old.assignment;
END;

CREATE TABLE plans (
    name             TEXT PRIMARY KEY,
    state            TEXT NOT NULL,
    starter          TEXT NOT NULL,
    starter_identity TEXT NOT NULL,
    started_at       REAL NOT NULL,
    -- When it came into its state.
    changed_at       REAL NOT NULL,
    tokens           INTEGER NOT NULL DEFAULT 0,
    max_tokens       INTEGER,
    -- Whether it has ended, and the worker has yet to stop the agents that it started.
    must_stop_agents INTEGER NOT NULL DEFAULT 0,
    -- A PlanSettings as JSON.
    settings         TEXT NOT NULL
) STRICT;

CREATE TABLE steps (
    plan     TEXT NOT NULL REFERENCES plans,
    id       TEXT NOT NULL,
    position INTEGER NOT NULL,
    wave     INTEGER NOT NULL,
    state    TEXT NOT NULL,
    -- How many of the steps that it comes after have yet to complete.
    awaits   INTEGER NOT NULL,
    -- The id of its latest task, which a prune may have removed.
    task     TEXT,
    tokens   INTEGER NOT NULL DEFAULT 0,
    -- A StepOutcome and a Step as JSON.
    outcome  TEXT,
    step     TEXT NOT NULL,
    UNIQUE (plan, id)
) STRICT;
CREATE INDEX steps_by_state ON steps (plan, state);

CREATE TABLE step_order (
    plan     TEXT NOT NULL,
    earlier  TEXT NOT NULL,
    follower TEXT NOT NULL,
    PRIMARY KEY (plan, earlier, follower)
) STRICT, WITHOUT ROWID;
CREATE INDEX step_order_by_follower ON step_order (plan, follower);
