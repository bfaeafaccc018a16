-- Quality rules, their versions, what checking them has found, and the batches that they hold.

-- The rules in force. They go by the table's name, so that a script which drops a table and
-- creates it again is checked too.
CREATE TABLE table_rules (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  table_name TEXT NOT NULL,
  rules TEXT NOT NULL,
  revision BIGINT NOT NULL,
  -- In production, the version that they are.
  set_id TEXT,
  version BIGINT,
  PRIMARY KEY (workspace_id, env, table_name)
);

-- Who has saved a rule, which goes by a digest of its table's name and what it tests.
CREATE TABLE rule_authors (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  fingerprint TEXT NOT NULL,
  -- All zeros for an admin.
  user_id TEXT NOT NULL,
  PRIMARY KEY (workspace_id, fingerprint, user_id)
);

CREATE TABLE rule_sets (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  UNIQUE (workspace_id, name)
);

CREATE TABLE rule_versions (
  set_id TEXT NOT NULL REFERENCES rule_sets (id) ON DELETE CASCADE,
  number BIGINT NOT NULL,
  rules TEXT NOT NULL,
  message TEXT NOT NULL,
  committed_by TEXT NOT NULL,
  committed_at BIGINT NOT NULL,
  PRIMARY KEY (set_id, number)
);

ALTER TABLE deployments ADD COLUMN rules_id TEXT REFERENCES rule_sets (id) ON DELETE CASCADE;
CREATE INDEX deployments_by_rules ON deployments (rules_id, id);

CREATE TABLE held_batches (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  state TEXT NOT NULL,
  -- A batch may outlive these.
  job_id TEXT NOT NULL,
  instance_id TEXT,
  run_id TEXT,
  -- NULL for a deployed node.
  user_id TEXT,
  facts TEXT NOT NULL,
  -- The commit that waits. NULL once it is no longer held.
  changes TEXT,
  -- The same for batches of which a later one holds all that an earlier one would write.
  line TEXT,
  held_at BIGINT NOT NULL,
  decided_by TEXT,
  decided_at BIGINT,
  comment TEXT NOT NULL DEFAULT ''
);
CREATE INDEX held_batches_by_workspace ON held_batches (workspace_id, env, id);
CREATE INDEX held_batches_by_state ON held_batches (state, job_id);

CREATE TABLE quality_checks (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  table_name TEXT NOT NULL,
  -- A check may outlive these.
  table_id TEXT NOT NULL,
  job_id TEXT,
  -- 'measuring', and then 'cleared' until its commit. Or else what became of the rows.
  state TEXT NOT NULL,
  batch_id TEXT REFERENCES held_batches (id) ON DELETE CASCADE,
  checked_at BIGINT NOT NULL,
  facts TEXT NOT NULL,
  results TEXT NOT NULL DEFAULT '[]',
  -- What exactly was checked, while its commit may still come.
  terms TEXT,
  sealed_offenders TEXT
);
CREATE INDEX quality_checks_by_table ON quality_checks (workspace_id, env, table_name, id);
CREATE INDEX quality_checks_by_batch ON quality_checks (batch_id);
CREATE INDEX quality_checks_by_age ON quality_checks (checked_at);
CREATE INDEX kept_offenders ON quality_checks (checked_at) WHERE sealed_offenders IS NOT NULL;
CREATE INDEX open_quality_checks ON quality_checks (table_id)
  WHERE state IN ('measuring', 'cleared');

-- The last published value of each day, for partitions that no date names.
CREATE TABLE quality_measures (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  env TEXT NOT NULL,
  table_name TEXT NOT NULL,
  partition_values TEXT NOT NULL,
  measure TEXT NOT NULL,
  day BIGINT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (workspace_id, env, table_name, partition_values, measure, day)
);
CREATE INDEX quality_measures_by_day ON quality_measures (day);

-- A channel that takes failures takes those of weak rules too.
UPDATE alert_channels SET options = REPLACE(options, '],"workflows":', ',"quality"],"workflows":')
  WHERE options LIKE '%"triggers":["failure"%';
