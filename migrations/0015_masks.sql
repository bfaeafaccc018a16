-- No foreign key ends a mask: what was derived from its column outlives the table and the workspace.

CREATE TABLE masks (
  table_id TEXT NOT NULL,
  column_id TEXT NOT NULL,
  -- Shared by the twins, and by the four names of a captured table.
  mask_id TEXT NOT NULL,
  method TEXT NOT NULL,
  -- The latest names. A column that gets them later, in either environment, is masked too.
  workspace_id TEXT NOT NULL,
  table_name TEXT NOT NULL,
  column_name TEXT NOT NULL,
  set_by TEXT NOT NULL,
  set_at BIGINT NOT NULL,
  PRIMARY KEY (table_id, column_id)
);
CREATE INDEX masks_by_name ON masks (workspace_id, table_name);

-- All that follows from the masks and the lineage links, kept so that a query walks nothing.
CREATE TABLE inherited_masks (
  table_id TEXT NOT NULL,
  column_id TEXT NOT NULL,
  origin_table TEXT NOT NULL,
  origin_column TEXT NOT NULL,
  mask_id TEXT NOT NULL,
  method TEXT NOT NULL,
  PRIMARY KEY (table_id, column_id, origin_table, origin_column)
);
CREATE INDEX inherited_masks_by_origin ON inherited_masks (origin_table);

CREATE TABLE lifted_masks (
  table_id TEXT NOT NULL,
  column_id TEXT NOT NULL,
  mask_id TEXT NOT NULL,
  PRIMARY KEY (table_id, column_id, mask_id)
);

-- By name, since production's table may be yet to come, or be made anew by each run.
CREATE TABLE export_choices (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  table_name TEXT NOT NULL,
  destination TEXT NOT NULL,
  column_name TEXT NOT NULL,
  choice TEXT NOT NULL,
  chosen_by TEXT NOT NULL,
  PRIMARY KEY (workspace_id, env, table_name, destination, column_name)
);

-- How the rows that a delivery's target has are masked. Without a row, they are clear.
CREATE TABLE delivered_masks (
  capture_id TEXT NOT NULL,
  target TEXT NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY (capture_id, target)
);

-- Who has put values into a table. The two ids are times, and are compared with a mask's id.
CREATE TABLE table_authors (
  table_id TEXT PRIMARY KEY,
  -- Someone who sees them clear.
  trusted BIGINT NOT NULL,
  -- The user whose grant showed them the values that they copied here.
  grantee TEXT,
  first_by_member TEXT,
  last_by_member TEXT
);
INSERT INTO table_authors (table_id, trusted)
  SELECT id, 1 FROM tables WHERE capture_id IS NULL AND id IN (SELECT table_id FROM files);

-- Columns of numbers that were filled with hashes, and are not hashed again.
CREATE TABLE stored_hashes (
  table_id TEXT NOT NULL,
  column_id TEXT NOT NULL,
  PRIMARY KEY (table_id, column_id)
);
