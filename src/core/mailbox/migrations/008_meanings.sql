-- One row for each entry of the search index. `vector` is NULL until the search model has read the entry's text,
-- and `revision` rises whenever that text changes.
CREATE TABLE meanings (
    entry    INTEGER PRIMARY KEY,
    projects TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    vector   BLOB
) STRICT;
CREATE INDEX meanings_unread ON meanings (entry) WHERE vector IS NULL;
-- The digest of the model that has made the vectors.
ALTER TABLE search_progress ADD COLUMN model TEXT;
-- The last event that was indexed before. A task that is indexed again for such an event stays in its projects.
ALTER TABLE search_progress ADD COLUMN indexed_before INTEGER NOT NULL DEFAULT 0;

-- step: preparing the search index
INSERT INTO meanings (entry, projects) SELECT rowid, projects FROM search;
-- The index now holds the parts of words such as getShippingQuote. Tasks are indexed again in the background.
UPDATE search_progress SET indexed_before = event, event = 0;
INSERT OR REPLACE INTO search (rowid, task, result, names, projects)
    SELECT entry, as_indexed(description), as_indexed(lesson), as_indexed(id || ' ' || author), projects
    FROM patterns JOIN meanings ON entry = -seq;
