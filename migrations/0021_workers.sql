-- Whoever keeps runners: a worker, or a server under its own id.
CREATE TABLE workers (
  id TEXT PRIMARY KEY,
  group_name TEXT NOT NULL REFERENCES resource_groups (name) ON DELETE CASCADE,
  -- The token that it joined with, and its own key. Both are NULL for a server.
  token_id TEXT REFERENCES group_tokens (id) ON DELETE CASCADE,
  key_digest TEXT UNIQUE,
  name TEXT NOT NULL,
  version TEXT NOT NULL,
  protocol TEXT NOT NULL,
  slots BIGINT NOT NULL,
  allows_scripts BIGINT NOT NULL,
  draining BIGINT NOT NULL DEFAULT 0,
  joined_at BIGINT NOT NULL,
  seen_at BIGINT NOT NULL
);

-- Who has taken the job, and with which of its claims.
ALTER TABLE jobs DROP COLUMN runner_id;
ALTER TABLE jobs ADD COLUMN worker_id TEXT;
ALTER TABLE jobs ADD COLUMN claim_number BIGINT;
-- No other worker may take it.
ALTER TABLE jobs ADD COLUMN for_worker TEXT;
-- How many attempts in a row were lost with their workers just before this one.
ALTER TABLE jobs ADD COLUMN losses BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_in_queue ON jobs (group_name, lane, state, slot_rank, id) WHERE state = 'waiting';

-- The calls under a lease that have changed something, since a runner repeats those that it gets
-- no reply to.
CREATE TABLE job_calls (
  job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
  call_id TEXT NOT NULL,
  reply TEXT NOT NULL,
  PRIMARY KEY (job_id, call_id)
);
