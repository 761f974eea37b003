#pragma once

/* The ledger has a row for each box there ever was, with money in billionths of a dollar. `exports`
 * has the last event that the collector took; none from before there was an export is owed. */
#define TELEMETRY_TABLES                                                                           \
    "CREATE TABLE ledger ("                                                                        \
    "  seq INTEGER PRIMARY KEY, box TEXT NOT NULL UNIQUE, name TEXT, principal TEXT NOT NULL,"     \
    "  session TEXT NOT NULL, workflow TEXT NOT NULL, profile TEXT NOT NULL,"                      \
    "  family TEXT NOT NULL, created_at INTEGER NOT NULL, traceparent TEXT, traced_under TEXT,"    \
    "  run_ms INTEGER NOT NULL, running_since INTEGER, model INTEGER NOT NULL DEFAULT 0,"          \
    "  tools INTEGER NOT NULL DEFAULT 0, outcome TEXT, score REAL);"                               \
    "CREATE INDEX ledger_by_name ON ledger (name) WHERE name IS NOT NULL;"                         \
    "CREATE TABLE exports ("                                                                       \
    "  signal TEXT PRIMARY KEY, sent INTEGER NOT NULL, lost INTEGER NOT NULL) WITHOUT ROWID;"      \
    "INSERT INTO exports SELECT column1, (SELECT ifnull(max(seq), 0) FROM events), 0"              \
    "  FROM (VALUES ('traces'), ('logs'));"
