-- Incremental syncs: how far each has come. A cursor's earlier states stay while they can be restored.

CREATE TABLE cursors (
  table_id TEXT NOT NULL REFERENCES tables (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  -- Counts from 1. The greatest is the cursor as it is now.
  revision BIGINT NOT NULL,
  -- The table's version that came with it, or the latest if a user moved it.
  version BIGINT NOT NULL,
  -- NULL after a reset.
  state TEXT,
  -- Repeats the state's.
  seen_file TEXT,
  moved_at BIGINT NOT NULL,
  moved_by TEXT,
  PRIMARY KEY (table_id, name, revision)
);
