-- Where the tables are: 'local', or such as 's3://bucket/prefix'. The first start settles it.
ALTER TABLE installation ADD COLUMN warehouse TEXT;
UPDATE installation SET warehouse = 'local';
