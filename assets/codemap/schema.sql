-- What was read from each blob. The key is the blob's id and the file's extension.
CREATE TABLE IF NOT EXISTS blobs (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, outline TEXT NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS blob_terms USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii);

-- The source files of one tree.
CREATE TABLE IF NOT EXISTS tree (id INTEGER PRIMARY KEY CHECK (id = 1), oid TEXT NOT NULL, files INTEGER NOT NULL, retired INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, blob INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS files_by_blob ON files (blob);
CREATE VIRTUAL TABLE IF NOT EXISTS file_terms USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii);
