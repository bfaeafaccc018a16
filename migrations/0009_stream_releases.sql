-- Deployments of streams, their alerts, and their daily snapshots.

-- SQLite can't drop a NOT NULL, so the table is made anew.
CREATE TABLE all_deployments (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  -- It has one of these two.
  workflow_id TEXT REFERENCES workflows (id) ON DELETE CASCADE,
  stream_id TEXT REFERENCES streams (id) ON DELETE CASCADE,
  -- NULL if it takes the workflow offline.
  version BIGINT,
  replaces BIGINT,
  state TEXT NOT NULL,
  message TEXT NOT NULL,
  requested_by TEXT NOT NULL,
  requested_at BIGINT NOT NULL,
  decided_by TEXT,
  decided_at BIGINT,
  comment TEXT NOT NULL DEFAULT ''
);
INSERT INTO all_deployments
  SELECT id, workspace_id, workflow_id, NULL, version, replaces, state, message, requested_by,
    requested_at, decided_by, decided_at, comment
  FROM deployments;
DROP TABLE deployments;
ALTER TABLE all_deployments RENAME TO deployments;
CREATE INDEX deployments_by_workspace ON deployments (workspace_id, id);
CREATE INDEX deployments_by_workflow ON deployments (workflow_id, id);
CREATE INDEX deployments_by_stream ON deployments (stream_id, id);
CREATE UNIQUE INDEX pending_deployments ON deployments (workspace_id, workflow_id)
  WHERE state = 'pending';
CREATE UNIQUE INDEX pending_stream_deployments ON deployments (stream_id) WHERE state = 'pending';

-- A channel that takes failures takes those of streams too.
UPDATE alert_channels SET options = REPLACE(options, '],"workflows":', ',"stream"],"workflows":')
  WHERE options LIKE '%"triggers":["failure"%';

-- What was wrong with production's streams at the last look, and has had its alert.
CREATE TABLE stream_troubles (
  subscription_id TEXT NOT NULL REFERENCES subscriptions (id) ON DELETE CASCADE,
  event TEXT NOT NULL,
  -- Empty unless it is a table's.
  target TEXT NOT NULL,
  PRIMARY KEY (subscription_id, event, target)
);

-- It goes by the stream's name, so that a stream which is made again finds its workflow.
CREATE TABLE daily_workflows (
  workflow_id TEXT PRIMARY KEY REFERENCES workflows (id) ON DELETE CASCADE,
  workspace_id TEXT NOT NULL,
  stream TEXT NOT NULL,
  -- The code that the stream last gave each node, in the draft and in production.
  drafted TEXT NOT NULL DEFAULT '{}',
  deployed TEXT NOT NULL DEFAULT '{}',
  UNIQUE (workspace_id, stream)
);

CREATE TABLE daily_tables (
  table_id TEXT PRIMARY KEY REFERENCES tables (id) ON DELETE CASCADE,
  target TEXT NOT NULL,
  -- Set while a column is to be widened, which that job does.
  widen_at BIGINT,
  job_id TEXT,
  -- The captured table's, when they were last followed.
  shapes TEXT NOT NULL
);
CREATE INDEX daily_tables_to_widen ON daily_tables (widen_at) WHERE widen_at IS NOT NULL;
