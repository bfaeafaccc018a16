-- The servers that are running. A row goes when its server stops, or has fallen silent.
CREATE TABLE servers (
  -- New at each start.
  id TEXT PRIMARY KEY,
  -- In order of joining. The lowest leads.
  place BIGINT NOT NULL UNIQUE,
  host TEXT NOT NULL,
  data_directory TEXT NOT NULL,
  address TEXT NOT NULL,
  version TEXT NOT NULL,
  slots BIGINT NOT NULL,
  -- Of the code in the set-up link that it has printed.
  setup_digest TEXT NOT NULL,
  started_at BIGINT NOT NULL,
  -- Rises while it lives. It is a count, so that no two clocks are compared.
  beats BIGINT NOT NULL DEFAULT 0
);

-- Recognises the key to the secrets, and tells nothing of it.
ALTER TABLE installation ADD COLUMN key_check TEXT;

-- Recent wrong passwords. One of the first two columns is empty in a count for all of its kind.
CREATE TABLE sign_in_failures (
  -- A keyed digest, since a name is often a password typed into the wrong field.
  user_digest TEXT NOT NULL,
  address TEXT NOT NULL,
  failures BIGINT NOT NULL,
  last_at BIGINT NOT NULL,
  PRIMARY KEY (user_digest, address)
);
CREATE INDEX sign_in_failures_by_time ON sign_in_failures (last_at);
