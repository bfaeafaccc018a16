-- For a part of a distributed sync, the job that it reads for.
ALTER TABLE jobs ADD COLUMN lead_id TEXT;
-- It has recruited parts, whose files bear its name.
ALTER TABLE jobs ADD COLUMN has_parts BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_lead ON jobs (lead_id) WHERE lead_id IS NOT NULL;

-- The latest letter from a lead to each of its parts, and from each part to it.
CREATE TABLE sync_letters (
  lead_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
  sender_id TEXT NOT NULL,
  recipient_id TEXT NOT NULL,
  number BIGINT NOT NULL,
  -- It may hold credentials and rows. NULL once it has arrived.
  sealed TEXT,
  PRIMARY KEY (lead_id, recipient_id, sender_id)
);
