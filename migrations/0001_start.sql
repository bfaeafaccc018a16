-- One schema for SQLite and PostgreSQL, so only BIGINT and TEXT. Ids are version 7 UUIDs, which
-- sort by age. Times are milliseconds since 1970, flags are 0 or 1, and structured values are JSON.

-- One row, which ties this metadata to its data directory.
CREATE TABLE installation (
  id TEXT PRIMARY KEY
);

CREATE TABLE users (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  kind TEXT NOT NULL,
  admin BIGINT NOT NULL,
  disabled BIGINT NOT NULL DEFAULT 0,
  password_hash TEXT,
  -- Rises when sessions end, so that a sign-in under way at that moment doesn't outlive them.
  epoch BIGINT NOT NULL DEFAULT 0,
  created_at BIGINT NOT NULL
);

CREATE TABLE sessions (
  id_digest TEXT PRIMARY KEY,
  user_id TEXT NOT NULL REFERENCES users (id),
  record TEXT NOT NULL,
  expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_user ON sessions (user_id);

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  user_id TEXT NOT NULL REFERENCES users (id),
  name TEXT NOT NULL,
  digest TEXT NOT NULL UNIQUE,
  created_at BIGINT NOT NULL,
  last_used_at BIGINT
);
CREATE INDEX tokens_by_user ON tokens (user_id);

CREATE TABLE workspaces (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  description TEXT NOT NULL,
  timezone TEXT NOT NULL,
  -- Where the sample's files were last served. NULL for other workspaces.
  sample_url TEXT,
  created_at BIGINT NOT NULL
);

CREATE TABLE members (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  user_id TEXT NOT NULL REFERENCES users (id),
  role TEXT NOT NULL,
  PRIMARY KEY (workspace_id, user_id, role)
);

CREATE TABLE sources (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  kind TEXT NOT NULL
);
CREATE UNIQUE INDEX sources_by_name ON sources (workspace_id, lower(name));

CREATE TABLE connections (
  source_id TEXT NOT NULL REFERENCES sources (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  connection TEXT NOT NULL,
  sealed_credentials TEXT,
  updated_at BIGINT NOT NULL,
  PRIMARY KEY (source_id, env)
);

CREATE TABLE tables (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  name TEXT NOT NULL,
  definition TEXT NOT NULL,
  layout BIGINT NOT NULL DEFAULT 0,
  -- How many versions are committed, and how many of them the Delta log has.
  versions BIGINT NOT NULL DEFAULT 0,
  logged_versions BIGINT NOT NULL DEFAULT 0,
  row_count BIGINT NOT NULL DEFAULT 0,
  byte_count BIGINT NOT NULL DEFAULT 0,
  partition_count BIGINT NOT NULL DEFAULT 0,
  updated_at BIGINT NOT NULL,
  dropped_at BIGINT
);
CREATE UNIQUE INDEX tables_by_name ON tables (workspace_id, env, name) WHERE dropped_at IS NULL;
CREATE INDEX tables_by_workspace ON tables (workspace_id);

CREATE TABLE table_versions (
  table_id TEXT NOT NULL REFERENCES tables (id) ON DELETE CASCADE,
  version BIGINT NOT NULL,
  committed_at BIGINT NOT NULL,
  user_name TEXT NOT NULL,
  job_id TEXT,
  -- NULL unless this version sets it.
  definition TEXT,
  PRIMARY KEY (table_id, version)
);
CREATE INDEX table_definitions ON table_versions (table_id, version) WHERE definition IS NOT NULL;

CREATE TABLE partitions (
  table_id TEXT NOT NULL REFERENCES tables (id) ON DELETE CASCADE,
  partition_values TEXT NOT NULL,
  written_at BIGINT NOT NULL,
  PRIMARY KEY (table_id, partition_values)
);

CREATE TABLE files (
  table_id TEXT NOT NULL REFERENCES tables (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  partition_values TEXT NOT NULL,
  row_count BIGINT NOT NULL,
  byte_count BIGINT NOT NULL,
  added_in BIGINT NOT NULL,
  removed_in BIGINT,
  PRIMARY KEY (table_id, name)
);
CREATE INDEX files_by_removal ON files (table_id, removed_in, partition_values);
CREATE INDEX files_by_addition ON files (table_id, added_in);

CREATE TABLE workflows (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  description TEXT NOT NULL,
  nodes TEXT NOT NULL,
  revision BIGINT NOT NULL,
  updated_by TEXT NOT NULL,
  updated_at BIGINT NOT NULL,
  UNIQUE (workspace_id, name)
);

CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  workflow_id TEXT REFERENCES workflows (id) ON DELETE SET NULL,
  title TEXT NOT NULL,
  params TEXT NOT NULL,
  state TEXT NOT NULL,
  user_id TEXT NOT NULL REFERENCES users (id),
  started_at BIGINT NOT NULL,
  finished_at BIGINT
);
CREATE INDEX runs_by_workspace ON runs (workspace_id, env, id);
CREATE INDEX runs_by_workflow ON runs (workflow_id, id);

CREATE TABLE jobs (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  user_id TEXT NOT NULL REFERENCES users (id),
  -- NULL while a node waits for its parents.
  lane TEXT,
  state TEXT NOT NULL,
  -- For a node of a run: the run, and the node as it was when the run began.
  run_id TEXT REFERENCES runs (id) ON DELETE CASCADE,
  node_name TEXT,
  node TEXT,
  -- For other jobs and lone syncs, until they end. Sealed, because it may hold credentials.
  sealed_work TEXT,
  runner_id TEXT,
  lease_digest TEXT UNIQUE,
  lease_expires_at BIGINT,
  -- Its files are in the catalog, so it can only succeed.
  published BIGINT NOT NULL DEFAULT 0,
  -- It has leave to change another system, so it is not stopped.
  committing BIGINT NOT NULL DEFAULT 0,
  rows_read BIGINT NOT NULL DEFAULT 0,
  rows_written BIGINT NOT NULL DEFAULT 0,
  rows_dirty BIGINT NOT NULL DEFAULT 0,
  rows_filtered BIGINT NOT NULL DEFAULT 0,
  rows_expected BIGINT,
  bytes_read BIGINT NOT NULL DEFAULT 0,
  log_lines BIGINT NOT NULL DEFAULT 0,
  problem TEXT,
  answer TEXT,
  started_at BIGINT,
  finished_at BIGINT
);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_run ON jobs (run_id, finished_at);
CREATE INDEX jobs_by_workspace ON jobs (workspace_id);
CREATE INDEX jobs_by_lease ON jobs (lease_expires_at) WHERE lease_expires_at IS NOT NULL;

CREATE TABLE job_log (
  job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
  line BIGINT NOT NULL,
  logged_at BIGINT NOT NULL,
  level TEXT NOT NULL,
  message TEXT NOT NULL,
  row_data TEXT,
  PRIMARY KEY (job_id, line)
);

CREATE TABLE statement_results (
  job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
  ordinal BIGINT NOT NULL,
  result TEXT NOT NULL,
  PRIMARY KEY (job_id, ordinal)
);

-- The id names the file in the data directory.
CREATE TABLE saved_files (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  name TEXT NOT NULL,
  bytes BIGINT NOT NULL,
  saved_by TEXT NOT NULL,
  saved_at BIGINT NOT NULL,
  UNIQUE (workspace_id, env, name)
);

-- What a lone sync first found in its source, by a digest of that source and its target.
CREATE TABLE source_columns (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  pairing TEXT NOT NULL,
  columns TEXT NOT NULL,
  PRIMARY KEY (workspace_id, env, pairing)
);

-- Table folders in which a job may have left files that it never published.
CREATE TABLE staging (
  job_id TEXT NOT NULL,
  table_id TEXT NOT NULL REFERENCES tables (id) ON DELETE CASCADE,
  PRIMARY KEY (job_id, table_id)
);

-- Table folders of deleted workspaces that are still to be removed.
CREATE TABLE discarded_tables (
  table_id TEXT PRIMARY KEY
);

-- No foreign keys: the record outlives what it is about.
CREATE TABLE audit (
  id TEXT PRIMARY KEY,
  happened_at BIGINT NOT NULL,
  user_name TEXT NOT NULL,
  workspace_id TEXT,
  workspace_name TEXT,
  env TEXT,
  action TEXT NOT NULL,
  object TEXT NOT NULL,
  detail TEXT NOT NULL
);
CREATE INDEX audit_by_workspace ON audit (workspace_id, id);
