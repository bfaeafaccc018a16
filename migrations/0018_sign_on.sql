-- The identity provider. At most one row.
CREATE TABLE sign_on (
  provider TEXT NOT NULL,
  sealed_secret TEXT
);

-- A user of single sign-on is known by these two alone.
ALTER TABLE users ADD COLUMN issuer TEXT;
ALTER TABLE users ADD COLUMN subject TEXT;
CREATE UNIQUE INDEX users_by_subject ON users (issuer, subject);
-- When the provider last vouched for the user. NULL once that no longer counts.
ALTER TABLE users ADD COLUMN signed_on_at BIGINT;
ALTER TABLE users ADD COLUMN admin_by_group BIGINT NOT NULL DEFAULT 0;

CREATE TABLE group_mappings (
  id TEXT PRIMARY KEY,
  group_name TEXT NOT NULL,
  -- NULL makes admins of the installation.
  workspace_id TEXT REFERENCES workspaces (id) ON DELETE CASCADE,
  role TEXT NOT NULL
);

-- The mappings that held for each user at their last sign-in.
CREATE TABLE mapped_users (
  mapping_id TEXT NOT NULL REFERENCES group_mappings (id) ON DELETE CASCADE,
  user_id TEXT NOT NULL REFERENCES users (id),
  PRIMARY KEY (mapping_id, user_id)
);
CREATE INDEX mapped_users_by_user ON mapped_users (user_id);

-- The rows of `members` that a group gave. All others were given by hand.
CREATE TABLE group_roles (
  workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
  user_id TEXT NOT NULL REFERENCES users (id),
  role TEXT NOT NULL,
  PRIMARY KEY (user_id, workspace_id, role)
);
