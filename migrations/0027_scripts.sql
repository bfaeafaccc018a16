-- The attempts of shell and Python nodes that have started.
CREATE TABLE scripts (
  job_id TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
  -- Of the token that its command line uses, which works while the job runs.
  token_digest TEXT NOT NULL UNIQUE,
  -- How many lines its log had when it was first given values of a table.
  plain_lines BIGINT
);

-- For a query, an export or a sync that a script has started: that script's job.
ALTER TABLE jobs ADD COLUMN script_id TEXT;

CREATE INDEX jobs_of_scripts ON jobs (script_id) WHERE script_id IS NOT NULL;
