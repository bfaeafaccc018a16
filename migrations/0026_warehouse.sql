-- Where the tables are: 'local', or such as 's3://bucket/prefix'. The first start settles it.
ALTER TABLE installation ADD COLUMN warehouse TEXT;
UPDATE installation SET warehouse = 'local';
-- Rises while a bucket is in use. The bucket has it too, and so tells an outdated copy of this.
ALTER TABLE installation ADD COLUMN stamp BIGINT NOT NULL DEFAULT 0;
