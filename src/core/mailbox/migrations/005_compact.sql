-- Format 5 adds what the compact contract needs. Every stored session and task keeps the full one.

-- step: adding the compact contract

ALTER TABLE sessions ADD COLUMN contract TEXT NOT NULL DEFAULT 'full';
-- The host process in which a call of the session's own has shown that contract. Until then it is a guess from `servers`.
ALTER TABLE sessions ADD COLUMN contract_shown_in INTEGER;
-- Whether a closing line counts in the present turn: a wake or a reminder began it, and no person has spoken since.
ALTER TABLE sessions ADD COLUMN in_woken_turn INTEGER NOT NULL DEFAULT 0;
-- The way to finish a task that was last explained in full, since the session started or was compacted.
ALTER TABLE sessions ADD COLUMN taught TEXT;

-- The contract of the MCP server that each host process has started last.
CREATE TABLE servers (
    harness  TEXT NOT NULL,
    pid      INTEGER NOT NULL,
    started  INTEGER NOT NULL,
    contract TEXT NOT NULL,
    seen_at  REAL NOT NULL,
    PRIMARY KEY (harness, pid)
) STRICT, WITHOUT ROWID;

-- `wants_ack` is the sender's wish. `ack_asked` also follows from the receiver's contract.
ALTER TABLE tasks ADD COLUMN wants_ack INTEGER NOT NULL DEFAULT 0;
ALTER TABLE assignments ADD COLUMN ack_asked INTEGER NOT NULL DEFAULT 1;
-- Whether its receiver has been told why a closing line was not recorded. It is told once.
ALTER TABLE assignments ADD COLUMN line_refused INTEGER NOT NULL DEFAULT 0;

-- The id of the first of the tasks that were sent together, if their results are to share one wake.
ALTER TABLE tasks ADD COLUMN batch TEXT;
CREATE INDEX tasks_open_by_batch ON tasks (batch) WHERE batch IS NOT NULL AND ending IS NULL;

-- Whether its recipient has restarted, or been compacted, since it was last given this.
ALTER TABLE deliveries ADD COLUMN may_be_lost INTEGER NOT NULL DEFAULT 0;
