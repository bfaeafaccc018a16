-- For the event that a job has read a table.
ALTER TABLE audit ADD COLUMN job_id TEXT;
ALTER TABLE audit ADD COLUMN table_id TEXT;
CREATE UNIQUE INDEX audit_of_reads ON audit (job_id, table_id) WHERE job_id IS NOT NULL;

-- A search walks one of these backwards in time.
DROP INDEX audit_by_workspace;
CREATE INDEX audit_by_time ON audit (happened_at, id);
CREATE INDEX audit_by_workspace ON audit (workspace_id, happened_at, id);
CREATE INDEX audit_by_user ON audit (user_name, happened_at, id, workspace_id);
CREATE INDEX audit_by_action ON audit (action, happened_at, id, workspace_id);
-- PostgreSQL limits the size of an index's entries.
CREATE INDEX audit_by_object ON audit (substr(lower(object), 1, 200), happened_at, id, workspace_id);

-- These three have no foreign keys: usage outlives runs, workflows and workspaces. A day is
-- yyyy-mm-dd in the workspace's time zone. A consumer is a workflow's or a stream's id, or else
-- syncs, queries or other.
CREATE TABLE usage_days (
  workspace_id TEXT NOT NULL,
  day TEXT NOT NULL,
  env TEXT NOT NULL,
  consumer TEXT NOT NULL,
  jobs BIGINT NOT NULL,
  run_ms BIGINT NOT NULL,
  rows_read BIGINT NOT NULL,
  rows_written BIGINT NOT NULL,
  bytes_read BIGINT NOT NULL,
  bytes_written BIGINT NOT NULL,
  PRIMARY KEY (workspace_id, day, env, consumer)
);

-- All that a workspace held at the end of a day. A day without rows is like the one before it.
CREATE TABLE storage_days (
  workspace_id TEXT NOT NULL,
  day TEXT NOT NULL,
  env TEXT NOT NULL,
  consumer TEXT NOT NULL,
  bytes BIGINT NOT NULL,
  PRIMARY KEY (workspace_id, day, env, consumer)
);

-- What each workflow and stream was called when it last ran.
CREATE TABLE consumer_names (
  workspace_id TEXT NOT NULL,
  consumer TEXT NOT NULL,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  PRIMARY KEY (workspace_id, consumer)
);

-- Its run time has been counted up to this.
ALTER TABLE jobs ADD COLUMN metered_at BIGINT;
-- The consumer that last added files.
ALTER TABLE tables ADD COLUMN written_by TEXT;
-- In bytes.
ALTER TABLE workspaces ADD COLUMN storage_quota BIGINT;
-- The size of a commit that the quota has refused. No job starts until there is that much room.
ALTER TABLE subscriptions ADD COLUMN awaited_bytes BIGINT NOT NULL DEFAULT 0;
