-- How each of a stream's deliveries is doing. Its position is kept by its target.
CREATE TABLE stream_deliveries (
  subscription_id TEXT NOT NULL REFERENCES subscriptions (id) ON DELETE CASCADE,
  -- The data source's name, in lower case.
  target TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  -- By the source's clock, in microseconds. NULL until the target first has all.
  watermark BIGINT,
  table_count BIGINT NOT NULL DEFAULT 0,
  loading TEXT,
  reached_ticket BIGINT NOT NULL DEFAULT 0,
  -- The stream had reached this ticket when the try with the problem began.
  failed_ticket BIGINT NOT NULL DEFAULT 0,
  problem TEXT,
  PRIMARY KEY (subscription_id, target)
);
