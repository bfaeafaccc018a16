-- Streams, and the tables that they capture. A time by the source's clock is in microseconds.

CREATE TABLE streams (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  draft TEXT NOT NULL,
  revision BIGINT NOT NULL,
  UNIQUE (workspace_id, name)
);

-- A row never changes.
CREATE TABLE stream_versions (
  stream_id TEXT NOT NULL REFERENCES streams (id) ON DELETE CASCADE,
  number BIGINT NOT NULL,
  message TEXT NOT NULL,
  committed_by TEXT NOT NULL,
  committed_at BIGINT NOT NULL,
  definition TEXT NOT NULL,
  PRIMARY KEY (stream_id, number)
);

-- A stream in one environment.
CREATE TABLE subscriptions (
  id TEXT PRIMARY KEY,
  stream_id TEXT NOT NULL REFERENCES streams (id) ON DELETE CASCADE,
  workspace_id TEXT NOT NULL,
  env TEXT NOT NULL,
  -- NULL in development.
  version BIGINT,
  -- One rises with each change of the definition, and the other with each order to the job.
  revision BIGINT NOT NULL DEFAULT 1,
  orders BIGINT NOT NULL DEFAULT 1,
  paused BIGINT NOT NULL DEFAULT 0,
  -- Unless it is paused, it has either a job or a time for the next.
  job_id TEXT,
  retry_at BIGINT,
  -- Whether that job has committed.
  connected BIGINT NOT NULL DEFAULT 0,
  -- How many jobs in a row have failed without getting further.
  failures BIGINT NOT NULL DEFAULT 0,
  -- It is retrying if the kind is `interrupted`, and otherwise stopped.
  problem TEXT,
  -- The bookmark. NULL until the first commit, and when it is to start over.
  log_position TEXT,
  log_label TEXT,
  last_record BIGINT NOT NULL DEFAULT 0,
  watermark BIGINT,
  -- The time of the last commit, and the lag then.
  committed_at BIGINT,
  lag_ms BIGINT NOT NULL DEFAULT 0,
  ticket BIGINT NOT NULL DEFAULT 0,
  reached_ticket BIGINT NOT NULL DEFAULT 0,
  retained_bytes BIGINT,
  measured_at BIGINT NOT NULL DEFAULT 0,
  inserts BIGINT NOT NULL DEFAULT 0,
  updates BIGINT NOT NULL DEFAULT 0,
  deletes BIGINT NOT NULL DEFAULT 0,
  -- The time of the last sample, and what the next one has so far.
  sampled_at BIGINT NOT NULL,
  unsampled_changes BIGINT NOT NULL DEFAULT 0,
  peak_lag_ms BIGINT NOT NULL DEFAULT 0,
  created_at BIGINT NOT NULL,
  definition TEXT NOT NULL,
  UNIQUE (stream_id, env)
);

-- The bookmark's schemas, which are large and seldom change.
CREATE TABLE source_schemas (
  subscription_id TEXT PRIMARY KEY REFERENCES subscriptions (id) ON DELETE CASCADE,
  schemas TEXT NOT NULL
);

-- A captured table. Its four rows of `tables` are there from its first shape on.
CREATE TABLE captures (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  -- It stays when the subscription goes.
  subscription_id TEXT NOT NULL,
  state_id TEXT NOT NULL,
  base_id TEXT NOT NULL,
  log_id TEXT NOT NULL,
  partition_by TEXT NOT NULL,
  -- Repeats the selection's.
  target TEXT NOT NULL,
  selection TEXT NOT NULL,
  phase TEXT NOT NULL,
  epoch BIGINT NOT NULL DEFAULT 0,
  -- Whether its tables are dropped.
  dropped BIGINT NOT NULL DEFAULT 0,
  -- States after the first time can be read, up to the second. That is NULL while it is live.
  since BIGINT,
  ended_at BIGINT,
  gaps TEXT NOT NULL DEFAULT '[]',
  -- Repeats the last shape's.
  key_columns TEXT NOT NULL DEFAULT '[]',
  -- No change or shape of its own has a greater record id.
  last_record BIGINT NOT NULL DEFAULT 0,
  last_change_at BIGINT,
  row_count BIGINT NOT NULL DEFAULT 0,
  inserts BIGINT NOT NULL DEFAULT 0,
  updates BIGINT NOT NULL DEFAULT 0,
  deletes BIGINT NOT NULL DEFAULT 0,
  unfit_values BIGINT NOT NULL DEFAULT 0,
  progress TEXT,
  problem TEXT,
  verification TEXT,
  -- States after this time may differ from the source's, until that verification has ended.
  doubted_at BIGINT,
  -- The last checkpoint's record id, and the log since.
  folded_record BIGINT NOT NULL DEFAULT 0,
  unfolded_rows BIGINT NOT NULL DEFAULT 0,
  unfolded_files BIGINT NOT NULL DEFAULT 0,
  -- When its next checkpoint is due, and when to look for history that is too old.
  fold_at BIGINT,
  trim_at BIGINT,
  shapes TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX captures_by_subscription ON captures (subscription_id, phase);
CREATE INDEX captures_by_target ON captures (workspace_id, env, target);
CREATE INDEX captures_to_fold ON captures (fold_at) WHERE fold_at IS NOT NULL;
CREATE INDEX captures_to_trim ON captures (trim_at) WHERE trim_at IS NOT NULL;

-- The first rows that differed in a table's latest verification.
CREATE TABLE differences (
  capture_id TEXT PRIMARY KEY REFERENCES captures (id) ON DELETE CASCADE,
  listed TEXT NOT NULL
);

-- A whole state: a version of the base's table or of the state's, which vacuum therefore leaves.
CREATE TABLE checkpoints (
  table_id TEXT NOT NULL REFERENCES tables (id) ON DELETE CASCADE,
  version BIGINT NOT NULL,
  capture_id TEXT NOT NULL REFERENCES captures (id) ON DELETE CASCADE,
  shape BIGINT NOT NULL,
  last_record BIGINT NOT NULL,
  last_at BIGINT NOT NULL,
  -- How many rows of the log lie between it and the last one that is kept.
  log_rows BIGINT NOT NULL,
  -- From then on, only jobs that had begun to read it need it.
  retired_at BIGINT,
  PRIMARY KEY (table_id, version)
);
CREATE INDEX checkpoints_by_time ON checkpoints (capture_id, last_at, last_record);
CREATE INDEX retired_checkpoints ON checkpoints (retired_at) WHERE retired_at IS NOT NULL;

-- Each stretch of time is recorded twice: in short steps, and in long ones that are kept longer.
CREATE TABLE stream_samples (
  subscription_id TEXT NOT NULL REFERENCES subscriptions (id) ON DELETE CASCADE,
  step_ms BIGINT NOT NULL,
  sampled_at BIGINT NOT NULL,
  changes BIGINT NOT NULL,
  covered_ms BIGINT NOT NULL,
  lag_ms BIGINT,
  retained_bytes BIGINT,
  PRIMARY KEY (subscription_id, step_ms, sampled_at)
);

CREATE TABLE stream_events (
  subscription_id TEXT NOT NULL REFERENCES subscriptions (id) ON DELETE CASCADE,
  number BIGINT NOT NULL,
  happened_at BIGINT NOT NULL,
  level TEXT NOT NULL,
  message TEXT NOT NULL,
  PRIMARY KEY (subscription_id, number)
);

-- For one of a captured table's four, whose `definition` is the one that SQL sees. Its versions
-- have the one that its files have.
ALTER TABLE tables ADD COLUMN capture_id TEXT;
ALTER TABLE tables ADD COLUMN facet TEXT;
CREATE INDEX tables_by_capture ON tables (capture_id) WHERE capture_id IS NOT NULL;

-- For a file of a log: the record ids and commit times of its first and last row.
ALTER TABLE files ADD COLUMN first_record BIGINT;
ALTER TABLE files ADD COLUMN last_record BIGINT;
ALTER TABLE files ADD COLUMN first_at BIGINT;
ALTER TABLE files ADD COLUMN last_at BIGINT;
CREATE INDEX log_files ON files (table_id, last_record, first_record, first_at)
  WHERE removed_in IS NULL AND last_record IS NOT NULL;

-- For a stream's job, whose work is put together when a runner takes it.
ALTER TABLE jobs ADD COLUMN subscription_id TEXT;
CREATE INDEX jobs_by_subscription ON jobs (subscription_id) WHERE subscription_id IS NOT NULL;
