-- Format 4 adds what each agent is doing and has used, and what the operator has yet to look at.

-- step: adding the agents' states

-- An AgentState as JSON. NULL until there is any evidence.
ALTER TABLE sessions ADD COLUMN state TEXT;
ALTER TABLE sessions ADD COLUMN model TEXT;
-- A Usage as JSON. NULL where the host has not told.
ALTER TABLE sessions ADD COLUMN usage TEXT;
ALTER TABLE assignments ADD COLUMN usage TEXT;

UPDATE sessions SET state = json_object('cause', iif(last_signal = 'interrupted', 'interrupted', 'at_rest'),
                                        'evidence', 'hook', 'since', event_at)
WHERE online AND last_signal IN ('started', 'stopped', 'interrupted');

-- Apart from `sessions`, whose row every hook writes. `bookmark` is a Bookmark as JSON.
CREATE TABLE transcripts (
    harness    TEXT NOT NULL,
    session_id TEXT NOT NULL,
    bookmark   TEXT NOT NULL,
    PRIMARY KEY (harness, session_id),
    FOREIGN KEY (harness, session_id) REFERENCES sessions ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

-- The tasks that have failed or expired, until the operator dismisses them.
CREATE TABLE failures (task INTEGER PRIMARY KEY REFERENCES tasks (seq) ON DELETE CASCADE) STRICT;
INSERT INTO failures SELECT seq FROM tasks WHERE ending IN ('failed', 'expired');

-- What has been done about an attention item, by its fingerprint: 'dismissed' or 'announced'.
CREATE TABLE item_marks (
    mark TEXT NOT NULL,
    item TEXT NOT NULL,
    -- The newest task at that time. The mark says nothing of a later one.
    last_task INTEGER NOT NULL,
    PRIMARY KEY (mark, item)
) STRICT, WITHOUT ROWID;

-- Finds what a sender has been told of a task that is still open.
CREATE INDEX notices_of_open_tasks ON notices (about) WHERE about_state IN ('queued', 'delivered', 'acknowledged');
