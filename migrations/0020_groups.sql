CREATE TABLE resource_groups (
    name TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    -- Otherwise only those in group_workspaces may use it.
    for_all BIGINT NOT NULL
);

INSERT INTO resource_groups (name, description, for_all) VALUES ('default', '', 1);

CREATE TABLE group_workspaces (
    group_name TEXT NOT NULL REFERENCES resource_groups (name) ON DELETE CASCADE,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    PRIMARY KEY (group_name, workspace_id)
);

CREATE TABLE group_tokens (
    id TEXT PRIMARY KEY,
    group_name TEXT NOT NULL REFERENCES resource_groups (name) ON DELETE CASCADE,
    name TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    last_used_at BIGINT
);

ALTER TABLE jobs ADD COLUMN group_name TEXT NOT NULL DEFAULT 'default';
ALTER TABLE instances ADD COLUMN group_name TEXT NOT NULL DEFAULT 'default';
ALTER TABLE subscriptions ADD COLUMN group_name TEXT NOT NULL DEFAULT 'default';
