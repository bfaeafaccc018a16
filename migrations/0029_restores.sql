-- Where each captured table stood in the backup that it was restored from. The record ids above
-- that are given out a second time, and maybe to other changes.
CREATE TABLE restored_captures (
  capture_id TEXT PRIMARY KEY REFERENCES captures (id) ON DELETE CASCADE,
  last_record BIGINT NOT NULL
);

-- The targets of deliveries that are known to have nothing from after that backup.
CREATE TABLE realigned_targets (
  capture_id TEXT NOT NULL REFERENCES restored_captures (capture_id) ON DELETE CASCADE,
  target TEXT NOT NULL,
  PRIMARY KEY (capture_id, target)
);
