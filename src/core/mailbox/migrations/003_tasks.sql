-- Format 3 parts the rows of `messages` and `jobs` into tasks, assignments, reports, stalls, notices and deliveries.
-- A party is stored as `operator` or as HARNESS/SESSION_ID. A line that starts with `-- step:` begins a step of the
-- upgrade, and is what the user is told of it.

-- step: moving the tasks

-- The long columns come last, so that reading the others touches no overflow page.
CREATE TABLE tasks (
    seq             INTEGER PRIMARY KEY AUTOINCREMENT,
    id              TEXT NOT NULL UNIQUE,
    target          TEXT NOT NULL,
    created_at      REAL NOT NULL,
    -- The number of its latest assignment, which is the only one that can be live.
    assignment      INTEGER NOT NULL DEFAULT 1,
    waits_for       TEXT,
    ending          TEXT,
    ended_at        REAL CHECK ((ended_at IS NULL) = (ending IS NULL)),
    superseded_by   TEXT,
    kind            TEXT NOT NULL,
    sender          TEXT NOT NULL,
    sender_identity TEXT NOT NULL,
    tag             TEXT,
    reply_to        TEXT,
    thread          TEXT,
    hop             INTEGER NOT NULL,
    deadline        REAL,
    end_reason      TEXT,
    after           TEXT NOT NULL,
    attachments     TEXT NOT NULL,
    body            TEXT NOT NULL
) STRICT;

-- The old rows with their parties in the new form, and the number that each one's delivery gets. Notices had a
-- negative seq, counted up from -2^52.
CREATE VIEW old_messages AS
SELECT *,
       iif((harness, session_id) = ('shell', 'operator'), 'operator', harness || '/' || session_id) AS recipient,
       iif((sender_harness, sender_session_id) = ('shell', 'operator'), 'operator',
           sender_harness || '/' || sender_session_id) AS sender,
       iif(seq > 0, seq, seq + (1 << 52) + 1 + max((SELECT max(seq) FROM messages), 0)) AS new_delivery
FROM messages;

INSERT INTO tasks
SELECT seq, id, alias, created_at, 1,
       iif(withheld, iif((SELECT reason FROM jobs WHERE jobs.seq = m.seq) = 'hop_limit', 'hop_limit', 'dependencies'), NULL),
       iif(completed_at IS NULL, NULL, state), completed_at, superseded_by, kind, sender, sender_identity, tag, reply_to,
       thread, hop, deadline, end_reason, after, attachments, body
FROM old_messages m WHERE seq > 0 ORDER BY seq;
-- The search index knows a task by its seq, so that of a pruned one must not be used again.
DELETE FROM sqlite_sequence WHERE name = 'tasks';
INSERT INTO sqlite_sequence SELECT 'tasks', seq FROM sqlite_sequence WHERE name = 'messages';

ALTER TABLE dependencies RENAME TO old_dependencies;
CREATE TABLE dependencies (
    earlier  INTEGER NOT NULL REFERENCES tasks (seq) ON DELETE CASCADE,
    follower INTEGER NOT NULL REFERENCES tasks (seq) ON DELETE CASCADE,
    PRIMARY KEY (earlier, follower)
) STRICT, WITHOUT ROWID;
INSERT INTO dependencies SELECT earlier, follower FROM old_dependencies;

-- Wakes that harness-courier typed for a task that has no wake here.
CREATE TABLE imported_wakes (
    task      INTEGER PRIMARY KEY REFERENCES tasks (seq) ON DELETE CASCADE,
    submitted INTEGER NOT NULL
) STRICT;
INSERT INTO imported_wakes SELECT seq, submitted FROM earlier_wakes;

-- step: moving the receipts and results

CREATE TABLE assignments (
    task            INTEGER NOT NULL REFERENCES tasks (seq) ON DELETE CASCADE,
    number          INTEGER NOT NULL,
    live            INTEGER NOT NULL DEFAULT 1,
    party           TEXT NOT NULL,
    revision        INTEGER NOT NULL,
    delivery        INTEGER NOT NULL,
    receipt         TEXT NOT NULL DEFAULT 'queued',
    delivered_at    REAL,
    acknowledged_at REAL,
    identity        TEXT CHECK ((identity IS NOT NULL) = (receipt = 'acknowledged')),
    reminder        TEXT NOT NULL DEFAULT 'not_sent',
    progress_at     REAL,
    progress        TEXT,
    PRIMARY KEY (task, number)
) STRICT, WITHOUT ROWID;

INSERT INTO assignments
SELECT seq, 1, completed_at IS NULL, recipient, binding_revision, new_delivery,
       CASE WHEN was_acknowledged THEN 'acknowledged'
            WHEN delivered_at IS NOT NULL OR state = 'delivered' THEN 'delivered'
            ELSE 'queued' END,
       delivered_at, acknowledged_at, iif(was_acknowledged, coalesce(receiver_identity, 'asserted'), NULL),
       CASE reminded WHEN 0 THEN 'not_sent' WHEN 1 THEN 'sent' ELSE 'followed_up' END, progress_at, progress
FROM (SELECT *, acknowledged_at IS NOT NULL OR (receiver_identity IS NOT NULL AND NOT late) AS was_acknowledged
      FROM old_messages)
WHERE seq > 0 ORDER BY seq;

CREATE TABLE reports (
    task        INTEGER NOT NULL REFERENCES tasks (seq) ON DELETE CASCADE,
    assignment  INTEGER NOT NULL,
    kind        TEXT NOT NULL,
    identity    TEXT NOT NULL,
    late        INTEGER NOT NULL,
    attachments TEXT NOT NULL,
    text        TEXT NOT NULL,
    UNIQUE (task, assignment)
) STRICT;

INSERT INTO reports
SELECT seq, 1, coalesce(result_kind, iif(state = 'failed', 'failed', 'completed')), coalesce(receiver_identity, 'asserted'),
       late, result_attachments, result
FROM messages WHERE seq > 0 AND result IS NOT NULL ORDER BY seq;

-- Why nobody is working on a task's live assignment. `cause` is a StallCause as JSON. The oldest row is the one shown.
CREATE TABLE stalls (
    task  INTEGER NOT NULL REFERENCES tasks (seq) ON DELETE CASCADE,
    cause TEXT NOT NULL,
    since REAL NOT NULL,
    UNIQUE (task, cause)
) STRICT;

INSERT INTO stalls
SELECT seq,
       CASE iif(stalled GLOB 'its receiver has a question*', 'a question', stalled)
           WHEN 'a question' THEN '"question"'
           WHEN 'its session could not be reached' THEN '"wake_exhausted"'
           WHEN 'its session was woken, and has not fetched it' THEN '"wake_unfetched"'
           WHEN 'its receiver was reminded, and stopped again without a result' THEN '"stopped_after_reminder"'
           WHEN 'its receiver was interrupted by its user, and has not gone on' THEN '"interrupted"'
           WHEN 'its receiver''s session was closed' THEN '"session_closed"'
           WHEN 'its receiver''s host has ended' THEN '"host_ended"'
           WHEN 'its receiver''s conversation was cleared' THEN '"conversation_cleared"'
           ELSE iif(stalled GLOB 'its wake is held (*)', json_object('wake_held', rtrim(substr(stalled, 19), ')')),
                    '"quiet_after_reminder"')
       END,
       updated_at
FROM jobs WHERE stalled IS NOT NULL;
-- A row had room for one cause, so a question hid that its receiver had since gone.
INSERT INTO stalls
SELECT j.seq, iif(s.last_signal = 'ended', '"session_closed"', '"host_ended"'), s.seen_at
FROM jobs j JOIN sessions s USING (harness, session_id)
WHERE j.stalled GLOB 'its receiver has a question*' AND NOT s.online;

-- step: moving the wakes and notices

CREATE TABLE deliveries (
    seq           INTEGER PRIMARY KEY,
    recipient     TEXT NOT NULL,
    kind          TEXT NOT NULL,
    -- NULL if it carries a notice.
    task          INTEGER,
    stage         TEXT NOT NULL,
    offered_at    REAL,
    offered_chars INTEGER NOT NULL DEFAULT 0,
    -- What hooks may still say of it. `hook_due`: no hook or fetch has passed it on since the session started or was
    -- compacted. `announced`: a hook has pointed to it 'in_turn' or 'at_stop'. `passed_over`: the session has fetched
    -- since its wake went out, and it was not in that fetch.
    hook_due      INTEGER NOT NULL DEFAULT 1,
    announced     TEXT,
    passed_over   INTEGER NOT NULL DEFAULT 0,
    -- These two follow from the stage, the wake and the stalls, and are stored only to be indexed.
    standing      TEXT,
    wake_order    INTEGER NOT NULL,
    -- A Wake as JSON.
    wake          TEXT,
    -- A fetch brings notices first, then tasks, and then the tasks that were acknowledged.
    fetch_order   INTEGER GENERATED ALWAYS AS (CASE stage WHEN 'due' THEN task IS NOT NULL WHEN 'acknowledged' THEN 2 END)
) STRICT;

-- Times are written with 17 digits, since JSON's usual 15 would round them.
INSERT INTO deliveries
SELECT new_delivery, recipient, kind, iif(m.seq > 0, m.seq, NULL),
       CASE WHEN completed_at IS NOT NULL THEN 'closed' WHEN withheld THEN 'withheld'
            WHEN m.state = 'acknowledged' THEN 'acknowledged' ELSE 'due' END,
       offered_at, offered_chars, hook_due, CASE announced WHEN 1 THEN 'in_turn' WHEN 2 THEN 'at_stop' END,
       coalesce(passed_over, 0), standing, iif(priority, 0, 2) + (m.seq > 0),
       iif(j.state IS NULL, NULL, json_object(
           'state', CASE j.state
               WHEN 'pending' THEN json_object('pending', json_object(
                   'retry_at', json(iif(next_attempt_at IS NULL, NULL, printf('%!.17g', next_attempt_at)))))
               WHEN 'working' THEN json_object('sending', json_object('fetch', iif(wake IS NULL, 'done', 'awaited')))
               WHEN 'submitted' THEN json_object('submitted', json_object(
                   'fetch', CASE wake WHEN 'outstanding' THEN 'awaited' WHEN 'unfetched' THEN 'overdue' ELSE 'done' END))
               WHEN 'held' THEN json_object('held', json_object('reason', reason))
               WHEN 'exhausted' THEN 'exhausted'
               ELSE 'not_needed' END,
           'options', json_object('priority', json(iif(priority, 'true', 'false')),
                                  'allow_busy_navigation', json(iif(allow_busy_navigation, 'true', 'false'))),
           'insisted', json(iif(insisted, 'true', 'false')),
           'attempts', attempts,
           'number', wakes,
           'updated_at', json(printf('%!.17g', updated_at)),
           'route', route,
           'last_error', last_error,
           'last_attempt', json(delivery)))
FROM old_messages m LEFT JOIN jobs j USING (seq) ORDER BY m.seq;

-- A notice that has been closed can outlast its task, so it keeps what it shows of that.
CREATE TABLE notices (
    delivery        INTEGER PRIMARY KEY REFERENCES deliveries (seq) ON DELETE CASCADE,
    id              TEXT NOT NULL UNIQUE,
    about           TEXT NOT NULL,
    about_state     TEXT NOT NULL,
    target          TEXT NOT NULL,
    author          TEXT NOT NULL,
    author_identity TEXT NOT NULL,
    tag             TEXT,
    hop             INTEGER NOT NULL,
    created_at      REAL NOT NULL,
    expires_at      REAL,
    state           TEXT NOT NULL DEFAULT 'unread',
    closed_at       REAL CHECK ((closed_at IS NULL) = (state = 'unread')),
    attachments     TEXT NOT NULL,
    body            TEXT NOT NULL
) STRICT;

-- An agent's unread notice gets its whole week from now.
INSERT INTO notices
SELECT new_delivery, id, about, about_state, alias, sender, sender_identity, tag, hop, created_at,
       iif(harness = 'shell', NULL, unixepoch() + 7 * 86400),
       CASE WHEN completed_at IS NULL THEN 'unread' WHEN state = 'completed' THEN 'delivered' ELSE 'withdrawn' END,
       completed_at, attachments, body
FROM old_messages WHERE seq < 0 ORDER BY seq;

-- step: removing the old tables

DROP VIEW old_messages;
DROP TABLE old_dependencies;
DROP TABLE earlier_wakes;
DROP TABLE jobs;
DROP TABLE messages;
DROP VIEW count_changes;
UPDATE counts SET scope = 'to:operator' WHERE scope = 'to:shell/operator';
UPDATE counts SET scope = 'standings' WHERE scope = 'jobs';

-- step: indexing the tasks

CREATE INDEX tasks_open ON tasks (seq, target, tag) WHERE ending IS NULL;
CREATE INDEX tasks_open_by_sender ON tasks (sender, seq, kind) WHERE ending IS NULL;
CREATE INDEX tasks_by_deadline ON tasks (deadline) WHERE deadline IS NOT NULL AND ending IS NULL;
CREATE INDEX tasks_by_ending ON tasks (ending, seq) WHERE ending IS NOT NULL;
CREATE INDEX tasks_by_sender ON tasks (sender, seq);
CREATE INDEX tasks_by_target ON tasks (target, seq);
CREATE INDEX tasks_by_tag ON tasks (tag, seq) WHERE tag IS NOT NULL;
CREATE INDEX tasks_by_thread ON tasks (thread, seq) WHERE thread IS NOT NULL;
CREATE INDEX tasks_open_by_thread ON tasks (thread) WHERE thread IS NOT NULL AND ending IS NULL;
CREATE INDEX tasks_with_files ON tasks (seq) WHERE attachments <> '[]';
CREATE INDEX dependencies_by_follower ON dependencies (follower);

-- step: indexing the rest

CREATE INDEX assignments_by_party ON assignments (party, task);
CREATE INDEX assignments_live_by_party ON assignments (party, task) WHERE live;
CREATE INDEX assignments_live_by_receipt ON assignments (receipt, task) WHERE live;
CREATE INDEX assignments_in_hand ON assignments (party, task) WHERE live AND receipt <> 'queued';
CREATE INDEX assignments_reminded ON assignments (party) WHERE live AND reminder = 'sent';
CREATE INDEX reports_with_files ON reports (task) WHERE attachments <> '[]';
CREATE INDEX deliveries_to_fetch ON deliveries (recipient, fetch_order) WHERE fetch_order IS NOT NULL;
CREATE INDEX deliveries_by_standing ON deliveries (standing, wake_order) WHERE standing IS NOT NULL;
CREATE INDEX deliveries_by_recipient ON deliveries (recipient, standing, wake_order) WHERE standing IS NOT NULL;
CREATE INDEX deliveries_insisted ON deliveries (recipient) WHERE standing = 'pending' AND wake ->> 'insisted';
CREATE INDEX notices_unread ON notices (about) WHERE closed_at IS NULL;
CREATE INDEX notices_by_expiry ON notices (expires_at) WHERE expires_at IS NOT NULL AND closed_at IS NULL;
CREATE INDEX notices_with_files ON notices (delivery) WHERE attachments <> '[]';

CREATE TRIGGER assignment_removed AFTER DELETE ON assignments BEGIN
    DELETE FROM deliveries WHERE seq = old.delivery;
END;

-- `counts` has the tasks by their shown state in the scopes '' (all), 'to:PARTY' and 'tag:TAG', and the deliveries by
-- their standing in 'standings'. A row inserted into this view changes a task's count in each of its scopes.
CREATE VIEW count_changes (party, tag, state, change) AS SELECT NULL, NULL, NULL, NULL;
CREATE TRIGGER count_task INSTEAD OF INSERT ON count_changes BEGIN
    INSERT INTO counts
    SELECT column1, new.state, new.change FROM (VALUES (''), ('to:' || new.party), ('tag:' || new.tag))
    WHERE column1 IS NOT NULL
    ON CONFLICT DO UPDATE SET count = count + excluded.count;
END;
CREATE TRIGGER task_assigned AFTER INSERT ON assignments BEGIN
    INSERT INTO count_changes SELECT new.party, tag, coalesce(ending, new.receipt), 1 FROM tasks WHERE seq = new.task;
END;
CREATE TRIGGER receipt_moved AFTER UPDATE OF receipt ON assignments WHEN new.live AND old.receipt <> new.receipt BEGIN
    INSERT INTO count_changes VALUES
        (new.party, (SELECT tag FROM tasks WHERE seq = new.task), old.receipt, -1),
        (new.party, (SELECT tag FROM tasks WHERE seq = new.task), new.receipt, 1);
END;
CREATE TRIGGER task_ended AFTER UPDATE OF ending ON tasks WHEN old.ending IS NULL AND new.ending IS NOT NULL BEGIN
    INSERT INTO count_changes
    SELECT party, new.tag, iif(column1 < 0, receipt, new.ending), column1 FROM assignments CROSS JOIN (VALUES (-1), (1))
    WHERE task = new.seq AND number = new.assignment;
    INSERT INTO throughput VALUES (CAST(new.ended_at / 10 AS INTEGER), 1) ON CONFLICT DO UPDATE SET count = count + 1;
    DELETE FROM throughput WHERE slot < CAST(new.ended_at / 10 AS INTEGER) - 360;
END;
CREATE TRIGGER task_removed BEFORE DELETE ON tasks BEGIN
    INSERT INTO count_changes SELECT party, old.tag, coalesce(old.ending, receipt), -1 FROM assignments
    WHERE task = old.seq AND number = old.assignment;
END;

CREATE TRIGGER delivery_added AFTER INSERT ON deliveries WHEN new.standing IS NOT NULL BEGIN
    INSERT INTO counts VALUES ('standings', new.standing, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER delivery_moved AFTER UPDATE OF standing ON deliveries WHEN old.standing IS NOT new.standing BEGIN
    UPDATE counts SET count = count - 1 WHERE scope = 'standings' AND name = old.standing;
    INSERT INTO counts SELECT 'standings', new.standing, 1 WHERE new.standing IS NOT NULL
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER delivery_removed AFTER DELETE ON deliveries BEGIN
    UPDATE counts SET count = count - 1 WHERE scope = 'standings' AND name = old.standing;
END;
