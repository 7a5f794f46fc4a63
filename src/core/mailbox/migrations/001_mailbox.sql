-- Times are Unix seconds. States and reasons are the snake_case names of the enums in model/.

CREATE TABLE sessions (
    harness          TEXT NOT NULL,
    session_id       TEXT NOT NULL,
    title            TEXT NOT NULL DEFAULT '',
    cwd              TEXT NOT NULL DEFAULT '',
    seen_at          REAL NOT NULL,
    online           INTEGER NOT NULL DEFAULT 1,
    endpoint         TEXT NOT NULL DEFAULT '{}',
    subagents        INTEGER NOT NULL DEFAULT 0,
    -- The hop of the mail that it is acting on; 0 after a prompt of its user's.
    hop              INTEGER NOT NULL DEFAULT 0,
    -- The session that took its place in its host, and gets its results.
    successor        TEXT,
    last_event       TEXT,
    last_signal      TEXT,
    event_at         REAL,
    last_submit_at   REAL,
    last_progress_at REAL,
    last_stop_at     REAL,
    revision         INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (harness, session_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_age ON sessions (seen_at);
CREATE INDEX sessions_online ON sessions (harness) WHERE online;

-- An unbound alias keeps its row, so that a revision is never used twice.
CREATE TABLE bindings (
    alias      TEXT PRIMARY KEY,
    harness    TEXT NOT NULL,
    session_id TEXT NOT NULL,
    title      TEXT NOT NULL,
    revision   INTEGER NOT NULL,
    bound_at   REAL NOT NULL,
    active     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX bindings_by_session ON bindings (harness, session_id);

-- A notice has a negative seq, so that it is fetched first and a range leaves it out of lists.
-- The long columns come last, so that reading the others touches no overflow page.
CREATE TABLE messages (
    seq                INTEGER PRIMARY KEY AUTOINCREMENT,
    id                 TEXT NOT NULL UNIQUE,
    alias              TEXT NOT NULL,
    binding_revision   INTEGER NOT NULL,
    harness            TEXT NOT NULL,
    session_id         TEXT NOT NULL,
    sender_harness     TEXT NOT NULL,
    sender_session_id  TEXT NOT NULL,
    sender_identity    TEXT NOT NULL,
    receiver_identity  TEXT,
    state              TEXT NOT NULL,
    kind               TEXT NOT NULL DEFAULT 'task',
    tag                TEXT,
    about              TEXT,
    about_state        TEXT,
    reply_to           TEXT,
    thread             TEXT,
    hop                INTEGER NOT NULL DEFAULT 1,
    deadline           REAL,
    -- Not to be offered yet: it waits for other tasks, or at the hop limit.
    withheld           INTEGER NOT NULL DEFAULT 0,
    -- 1 once its receiver has been reminded; 2 once that has been followed up.
    reminded           INTEGER NOT NULL DEFAULT 0,
    late               INTEGER NOT NULL DEFAULT 0,
    superseded_by      TEXT,
    progress_at        REAL,
    created_at         REAL NOT NULL,
    -- When the last character of the body was handed to a client, which may not have flushed it.
    offered_at         REAL,
    offered_chars      INTEGER NOT NULL DEFAULT 0,
    -- Cleared when a hook or a fetch has delivered it; set again when the session restarts.
    hook_due           INTEGER NOT NULL DEFAULT 1,
    delivered_at       REAL,
    acknowledged_at    REAL,
    completed_at       REAL,
    result_kind        TEXT,
    after              TEXT NOT NULL DEFAULT '[]',
    end_reason         TEXT,
    progress           TEXT,
    attachments        TEXT NOT NULL DEFAULT '[]',
    result_attachments TEXT NOT NULL DEFAULT '[]',
    body               TEXT NOT NULL,
    result             TEXT
) STRICT;
CREATE INDEX messages_open_by_session ON messages (harness, session_id, state = 'acknowledged', seq)
    WHERE completed_at IS NULL AND NOT withheld;
CREATE INDEX messages_in_hand ON messages (harness, session_id, seq)
    WHERE state IN ('delivered', 'acknowledged') AND kind = 'task';
CREATE INDEX messages_awaited ON messages (sender_session_id) WHERE completed_at IS NULL AND kind = 'task';
CREATE INDEX messages_reminded ON messages (harness, session_id) WHERE reminded = 1 AND completed_at IS NULL;
CREATE INDEX messages_by_deadline ON messages (deadline) WHERE deadline IS NOT NULL AND completed_at IS NULL;
CREATE INDEX messages_by_thread ON messages (thread, seq) WHERE thread IS NOT NULL;
CREATE INDEX notices_open ON messages (about) WHERE about IS NOT NULL AND completed_at IS NULL;
CREATE INDEX messages_open ON messages (seq) WHERE completed_at IS NULL;
CREATE INDEX messages_by_session ON messages (session_id, seq);
CREATE INDEX messages_by_sender ON messages (sender_session_id, seq);
CREATE INDEX messages_by_alias ON messages (alias, seq);
CREATE INDEX messages_by_tag ON messages (tag, seq) WHERE tag IS NOT NULL;
CREATE INDEX messages_by_state ON messages (state, seq);
CREATE INDEX messages_with_files ON messages (seq) WHERE attachments <> '[]' OR result_attachments <> '[]';

CREATE TABLE dependencies (
    earlier  INTEGER NOT NULL REFERENCES messages (seq) ON DELETE CASCADE,
    follower INTEGER NOT NULL REFERENCES messages (seq) ON DELETE CASCADE,
    PRIMARY KEY (earlier, follower)
) STRICT, WITHOUT ROWID;
CREATE INDEX dependencies_by_follower ON dependencies (follower);

CREATE TABLE jobs (
    seq                   INTEGER PRIMARY KEY REFERENCES messages (seq) ON DELETE CASCADE,
    harness               TEXT NOT NULL,
    session_id            TEXT NOT NULL,
    state                 TEXT NOT NULL,
    -- Cleared by the ACK or the result. The job then keeps its last state, as history.
    open                  INTEGER NOT NULL DEFAULT 1,
    priority              INTEGER NOT NULL,
    allow_busy_navigation INTEGER NOT NULL,
    -- The operator asked for this wake, knowing of the interrupt or the changed binding.
    insisted              INTEGER NOT NULL DEFAULT 0,
    -- A retry resets the attempts, never the wakes: they number the wake's text.
    attempts              INTEGER NOT NULL DEFAULT 0,
    wakes                 INTEGER NOT NULL DEFAULT 0,
    route                 TEXT,
    reason                TEXT,
    automatic             INTEGER NOT NULL DEFAULT 0,
    -- 'outstanding', then 'unfetched' after the grace period; NULL once the session has fetched.
    wake                  TEXT,
    -- The session has fetched since the wake went out, and this message was not in the fetch.
    passed_over           INTEGER NOT NULL DEFAULT 0,
    -- 1 once a hook has pointed to it in mid-turn; 2 once one has at a Stop.
    announced             INTEGER NOT NULL DEFAULT 0,
    updated_at            REAL NOT NULL,
    -- Set only while the job backs off.
    next_attempt_at       REAL,
    last_error            TEXT,
    -- Why nobody is working on the task. Its sender has been told.
    stalled               TEXT,
    delivery              TEXT NOT NULL DEFAULT '{}',
    standing              TEXT GENERATED ALWAYS AS (CASE
        WHEN state = 'working' THEN state
        WHEN open AND state IN ('pending', 'exhausted') THEN state
        WHEN open AND state = 'held' AND reason = 'dependency' THEN 'deferred'
        WHEN open AND state = 'held' THEN iif(automatic, 'waiting', 'blocked')
        WHEN open AND state = 'submitted' AND wake IS NOT NULL THEN wake
        WHEN stalled IS NOT NULL THEN 'stalled'
    END) STORED
) STRICT;
CREATE INDEX jobs_in_order ON jobs (standing, priority DESC, seq) WHERE standing IS NOT NULL;
CREATE INDEX jobs_by_session ON jobs (harness, session_id, standing, priority DESC, seq)
    WHERE standing IS NOT NULL;

-- Wakes that harness-courier typed for a message that has no job.
CREATE TABLE earlier_wakes (
    seq       INTEGER PRIMARY KEY REFERENCES messages (seq) ON DELETE CASCADE,
    submitted INTEGER NOT NULL
) STRICT;

CREATE TABLE events (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    at         REAL NOT NULL,
    kind       TEXT NOT NULL,
    actor      TEXT NOT NULL,
    message_id TEXT,
    alias      TEXT,
    detail     TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_message ON events (message_id, seq) WHERE message_id IS NOT NULL;

-- The outcome of each keyed change, stored with its effect.
CREATE TABLE requests (
    key         TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    outcome     TEXT NOT NULL,
    created_at  REAL NOT NULL
) STRICT, WITHOUT ROWID;

-- A hook's word that its session is about to call a tool. Holds a digest, never the arguments.
CREATE TABLE calls (
    seq         INTEGER PRIMARY KEY,
    harness     TEXT NOT NULL,
    session_id  TEXT NOT NULL,
    call_id     TEXT NOT NULL,
    digest      TEXT NOT NULL,
    key         TEXT NOT NULL,
    created_at  REAL NOT NULL,
    claim_relay TEXT,
    claim_key   TEXT,
    claimed_at  REAL,
    UNIQUE (harness, session_id, call_id)
) STRICT;
CREATE INDEX calls_by_digest ON calls (digest);

-- Messages by state, in the scopes '' (all), 'to:HARNESS/SESSION' and 'tag:TAG'; jobs by standing, in 'jobs'.
CREATE TABLE counts (
    scope TEXT NOT NULL,
    name  TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (scope, name)
) STRICT, WITHOUT ROWID;

CREATE VIEW count_changes (harness, session_id, tag, state, change) AS SELECT NULL, NULL, NULL, NULL, NULL;
CREATE TRIGGER count_message INSTEAD OF INSERT ON count_changes BEGIN
    INSERT INTO counts
    SELECT column1, new.state, new.change
    FROM (VALUES (''), ('to:' || new.harness || '/' || new.session_id), ('tag:' || new.tag))
    WHERE column1 IS NOT NULL
    ON CONFLICT DO UPDATE SET count = count + excluded.count;
END;
CREATE TRIGGER message_added AFTER INSERT ON messages WHEN new.seq > 0 BEGIN
    INSERT INTO count_changes VALUES (new.harness, new.session_id, new.tag, new.state, 1);
END;
CREATE TRIGGER message_moved AFTER UPDATE OF state ON messages WHEN old.state <> new.state AND new.seq > 0 BEGIN
    INSERT INTO count_changes VALUES
        (old.harness, old.session_id, old.tag, old.state, -1), (new.harness, new.session_id, new.tag, new.state, 1);
END;
CREATE TRIGGER message_removed AFTER DELETE ON messages WHEN old.seq > 0 BEGIN
    INSERT INTO count_changes VALUES (old.harness, old.session_id, old.tag, old.state, -1);
END;

-- Messages finished in each ten seconds of the last busy hour; `slot` is the time divided by ten.
CREATE TABLE throughput (
    slot  INTEGER PRIMARY KEY,
    count INTEGER NOT NULL
) STRICT;
CREATE TRIGGER message_finished AFTER UPDATE OF completed_at ON messages
WHEN old.completed_at IS NULL AND new.completed_at IS NOT NULL AND new.seq > 0 BEGIN
    INSERT INTO throughput VALUES (CAST(new.completed_at / 10 AS INTEGER), 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
    DELETE FROM throughput WHERE slot < CAST(new.completed_at / 10 AS INTEGER) - 360;
END;

CREATE TRIGGER job_added AFTER INSERT ON jobs WHEN new.standing IS NOT NULL BEGIN
    INSERT INTO counts VALUES ('jobs', new.standing, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER job_moved AFTER UPDATE ON jobs WHEN old.standing IS NOT new.standing BEGIN
    UPDATE counts SET count = count - 1 WHERE scope = 'jobs' AND name = old.standing;
    INSERT INTO counts SELECT 'jobs', new.standing, 1 WHERE new.standing IS NOT NULL
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    UPDATE counts SET count = count - 1 WHERE scope = 'jobs' AND name = old.standing;
END;
