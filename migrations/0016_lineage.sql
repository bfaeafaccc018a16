-- What each write took from where. Masks are inherited along these links, so no foreign key ends
-- them: a value outlives the tables and the workspaces that it came through.

CREATE TABLE lineage_links (
  table_id TEXT NOT NULL,
  -- A digest of the origin, the carrier and the edges, which therefore never change.
  digest TEXT NOT NULL,
  -- NULL for another system.
  from_table TEXT,
  -- JSON: the dataset that was read, and the node that wrote.
  origin TEXT NOT NULL,
  carrier TEXT NOT NULL,
  behind_view BIGINT NOT NULL,
  -- The latest instance or job that wrote it.
  written_by TEXT NOT NULL,
  -- The table's version that took its place, or 0 if none has had it yet. It then counts for
  -- masks, but is not drawn.
  superseded_in BIGINT,
  edges TEXT NOT NULL,
  PRIMARY KEY (table_id, digest)
);
CREATE INDEX lineage_links_by_origin ON lineage_links (from_table);

-- The tables from before there were links, until the stored code has been planned for theirs.
CREATE TABLE unlinked_tables (
  table_id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE
);
INSERT INTO unlinked_tables SELECT id, workspace_id FROM tables;
