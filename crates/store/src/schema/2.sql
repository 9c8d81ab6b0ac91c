-- So that a list of incidents needs none of their evidence. An earlier incident has its rule only in its body.
ALTER TABLE incidents ADD COLUMN rule TEXT NOT NULL DEFAULT '';
-- Only a shared store keeps its log here. A local one keeps it in files.
CREATE TABLE IF NOT EXISTS log (seq BIGINT PRIMARY KEY, time BIGINT NOT NULL, line TEXT NOT NULL);
