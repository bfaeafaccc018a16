-- Which source table a whole-database sync keeps in a warehouse table.
CREATE TABLE copied_tables (
  table_id TEXT PRIMARY KEY REFERENCES tables (id) ON DELETE CASCADE,
  origin TEXT NOT NULL,
  -- Those that the last load had values for.
  columns TEXT NOT NULL
);

-- The tables of a whole-database node's instance. One that has landed outlasts its attempt.
CREATE TABLE table_copies (
  instance_id TEXT NOT NULL REFERENCES instances (id) ON DELETE CASCADE,
  -- A digest of all that decides which rows go where.
  terms TEXT NOT NULL,
  attempt BIGINT NOT NULL,
  label TEXT NOT NULL,
  target TEXT NOT NULL,
  origin TEXT NOT NULL,
  may_replace BIGINT NOT NULL,
  state TEXT NOT NULL,
  progress TEXT NOT NULL,
  problem TEXT,
  started_at BIGINT,
  finished_at BIGINT,
  PRIMARY KEY (instance_id, terms)
);
CREATE INDEX table_copies_by_target ON table_copies (instance_id, target);
