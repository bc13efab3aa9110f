PRAGMA application_id = 0x74777376; -- "twsv"
PRAGMA user_version = 1;
CREATE TABLE characters (
  user_id      TEXT NOT NULL,
  character_id TEXT NOT NULL,
  fence_slot   INTEGER NOT NULL CHECK (fence_slot >= 0),
  fence_save   INTEGER NOT NULL CHECK (fence_save >= 0),
  experience   INTEGER NOT NULL DEFAULT 0 CHECK (experience BETWEEN 0 AND 2147483647),
  hp           INTEGER CHECK (hp BETWEEN 1 AND 2147483647),
  map          TEXT,
  x REAL, y REAL, z REAL,
  PRIMARY KEY (user_id, character_id)
) STRICT, WITHOUT ROWID;
