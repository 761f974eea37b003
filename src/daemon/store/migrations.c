#include "daemon/store/db.h"

#include "base/home_format.h"
#include "base/mem.h"
#include "daemon/store/schema/approvals.h"
#include "daemon/store/schema/broker.h"
#include "daemon/store/schema/budget.h"
#include "daemon/store/schema/memory.h"
#include "daemon/store/schema/stops.h"
#include "daemon/store/schema/telemetry.h"
#include "daemon/store/schema/timeline.h"

/* A `record` is JSON that the core owns; the columns beside it are what is searched by. */
const char *const MIGRATIONS[] = {
    "CREATE TABLE boxes ("
    "  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT, state TEXT NOT NULL,"
    "  session TEXT NOT NULL, workflow TEXT NOT NULL, request_key TEXT UNIQUE, ended_at INTEGER,"
    "  record TEXT NOT NULL);"
    "CREATE INDEX boxes_by_name ON boxes (name) WHERE name IS NOT NULL;"
    "CREATE INDEX boxes_alive ON boxes (seq) WHERE state <> 'ended';"
    "CREATE TABLE processes ("
    "  box TEXT NOT NULL, id INTEGER NOT NULL, running INTEGER NOT NULL, record TEXT NOT NULL,"
    "  PRIMARY KEY (box, id)) WITHOUT ROWID;"
    "CREATE TABLE outputs ("
    "  box TEXT NOT NULL, lane INTEGER NOT NULL, start INTEGER NOT NULL, bytes BLOB NOT NULL,"
    "  PRIMARY KEY (box, lane));"
    "CREATE TABLE events ("
    "  seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, type TEXT NOT NULL, source TEXT NOT NULL,"
    "  box TEXT NOT NULL, session TEXT NOT NULL, workflow TEXT NOT NULL, principal TEXT NOT NULL,"
    "  names_box TEXT, data TEXT NOT NULL);"
    "CREATE INDEX events_by_box ON events (box);"
    "CREATE INDEX events_by_name ON events (names_box) WHERE names_box IS NOT NULL;",

    "CREATE TABLE sealed ("
    "  name TEXT PRIMARY KEY, created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL,"
    "  bytes BLOB NOT NULL);"
    "CREATE TABLE traffic (box TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;",

    "CREATE TABLE images (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);"
    "CREATE TABLE image_names (name TEXT PRIMARY KEY, image TEXT NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE build_steps (key TEXT PRIMARY KEY, image TEXT NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE snapshots ("
    "  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT UNIQUE, record TEXT NOT NULL);"
    "CREATE TABLE projects ("
    "  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);"
    "CREATE TABLE drive ("
    "  path TEXT NOT NULL, version INTEGER NOT NULL, content TEXT UNIQUE, record TEXT NOT NULL,"
    "  PRIMARY KEY (path, version));"
    "CREATE TABLE drive_use (family TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;",

    "CREATE TABLE keys (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);"
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;",

    APPROVALS_TABLES BROKER_TABLES BUDGET_TABLES MEMORY_TABLES STOPS_TABLES TELEMETRY_TABLES
        TIMELINE_TABLES,
};

_Static_assert(ARRAY_LEN(MIGRATIONS) == HOME_FORMAT, "each format has one migration");
