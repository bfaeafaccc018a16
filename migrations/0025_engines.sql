-- Where a workspace's SQL runs: `embedded`, or the name of one of the server's Ballista clusters.
ALTER TABLE workspaces ADD COLUMN sql_engine TEXT NOT NULL DEFAULT 'embedded';
