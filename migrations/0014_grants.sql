CREATE TABLE own_roles (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  role TEXT NOT NULL,
  description TEXT NOT NULL,
  permissions TEXT NOT NULL,
  PRIMARY KEY (workspace_id, role)
);

-- Here and below, a captured table's state stands for all four of its tables.
CREATE TABLE restricted_tables (
  table_id TEXT PRIMARY KEY REFERENCES tables (id) ON DELETE CASCADE,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE
);
CREATE INDEX restricted_tables_by_workspace ON restricted_tables (workspace_id);

-- Names that a restricted table has been renamed from. The next table to take one is restricted.
CREATE TABLE restricted_names (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  name TEXT NOT NULL,
  PRIMARY KEY (workspace_id, name)
);

CREATE TABLE grants (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  table_id TEXT NOT NULL REFERENCES tables (id) ON DELETE CASCADE,
  -- The holder is a user, or a workspace's role, or without a role that workspace's deployed nodes.
  user_id TEXT REFERENCES users (id),
  holder_workspace_id TEXT REFERENCES workspaces (id) ON DELETE CASCADE,
  role TEXT,
  -- Whether the user was a member, in which case the grant holds only while they are one.
  as_member BIGINT NOT NULL,
  -- Columns are named by their ids, also inside the row filter.
  extent TEXT NOT NULL,
  expires_at BIGINT,
  reason TEXT NOT NULL,
  granted_by TEXT NOT NULL,
  granted_at BIGINT NOT NULL
);
CREATE INDEX grants_by_workspace ON grants (workspace_id);
CREATE INDEX grants_by_table ON grants (table_id);
CREATE INDEX grants_by_user ON grants (user_id);
CREATE INDEX grants_by_holder ON grants (holder_workspace_id);

CREATE TABLE grant_requests (
  id TEXT PRIMARY KEY,
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  table_id TEXT NOT NULL REFERENCES tables (id) ON DELETE CASCADE,
  user_id TEXT NOT NULL REFERENCES users (id),
  extent TEXT NOT NULL,
  expires_at BIGINT,
  reason TEXT NOT NULL,
  state TEXT NOT NULL,
  requested_at BIGINT NOT NULL,
  decided_by TEXT,
  decided_at BIGINT,
  note TEXT NOT NULL DEFAULT ''
);
CREATE INDEX grant_requests_by_workspace ON grant_requests (workspace_id, state, id);
CREATE INDEX grant_requests_by_table ON grant_requests (table_id);

-- The tables whose values a job's results, log and dirty rows may hold.
CREATE TABLE job_tables (
  job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
  -- It may be gone, and then nobody can tell who may see those.
  table_id TEXT NOT NULL,
  -- NULL if it is another workspace's.
  env TEXT,
  -- What the job last saw of it. NULL if it only wrote.
  sight TEXT,
  PRIMARY KEY (job_id, table_id)
);

-- Jobs that ended before their tables were noted.
ALTER TABLE jobs ADD COLUMN tables_unknown BIGINT NOT NULL DEFAULT 0;
UPDATE jobs SET tables_unknown = 1 WHERE started_at IS NOT NULL;
