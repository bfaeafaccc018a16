-- Bytes that a user has sent, and that are not a saved file. They lie beside the saved files, so
-- that taking one moves nothing.
CREATE TABLE uploads (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  user_id TEXT NOT NULL,
  bytes BIGINT NOT NULL,
  sent_at BIGINT NOT NULL,
  -- The run that has taken it.
  run_id TEXT
);
CREATE INDEX uploads_by_sender ON uploads (workspace_id, env, user_id);
CREATE INDEX taken_uploads ON uploads (run_id) WHERE run_id IS NOT NULL;

-- For a worker's job that runs no SQL: the only tables that it may ask for.
ALTER TABLE jobs ADD COLUMN confined TEXT;
