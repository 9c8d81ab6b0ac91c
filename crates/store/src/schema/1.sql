-- Times are milliseconds since 1970. A column named body holds JSON.
CREATE TABLE calls (bucket TEXT NOT NULL, number BIGINT NOT NULL, expires BIGINT NOT NULL, PRIMARY KEY (bucket, number));
CREATE INDEX calls_by_expiry ON calls (expires);
CREATE TABLE incidents (
    id TEXT PRIMARY KEY, time BIGINT NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL, caller TEXT NOT NULL,
    strike BIGINT NOT NULL, status TEXT NOT NULL, note TEXT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX incidents_by_subject ON incidents (server, tool, caller, time);
CREATE TABLE quarantine (
    server TEXT NOT NULL, tool TEXT NOT NULL, caller TEXT NOT NULL, id TEXT NOT NULL, since BIGINT NOT NULL,
    until BIGINT NOT NULL, PRIMARY KEY (server, tool, caller)
);
CREATE TABLE approvals (id TEXT PRIMARY KEY, expires BIGINT NOT NULL, status TEXT NOT NULL, person TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE definitions (server TEXT NOT NULL, tool TEXT NOT NULL, pinned TEXT NOT NULL, offered TEXT NOT NULL, PRIMARY KEY (server, tool));
CREATE TABLE registry (name TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE notices (subject TEXT PRIMARY KEY);
