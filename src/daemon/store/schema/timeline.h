#pragma once

/* What an event's hash covers, in order. */
#define EVENT_COLUMNS                                                                              \
    "seq, time, type, source, box, session, workflow, principal, names_box, data, traceparent"

/* `link` is as chain.h describes it. `chain` has one row: the last event that retention removed,
 * and the newest. `spans` bounds the times of each 1024 events, since a clock can go back. */
#define TIMELINE_TABLES                                                                            \
    "ALTER TABLE events ADD COLUMN traceparent TEXT;"                                              \
    "ALTER TABLE events ADD COLUMN link BLOB;"                                                     \
    "WITH RECURSIVE linked (at, made) AS (SELECT 0, NULL UNION ALL"                                \
    "  SELECT seq, event_link(made, " EVENT_COLUMNS ") FROM linked, events"                        \
    "  WHERE seq = (SELECT min(seq) FROM events WHERE seq > at))"                                  \
    "  UPDATE events SET link = made FROM linked WHERE seq = at;"                                  \
    "CREATE TABLE chain (base INTEGER NOT NULL, base_link BLOB, head INTEGER NOT NULL,"            \
    "  head_link BLOB);"                                                                           \
    "INSERT INTO chain SELECT ifnull(min(seq) - 1, 0), NULL, ifnull(max(seq), 0),"                 \
    "  (SELECT link FROM events ORDER BY seq DESC LIMIT 1) FROM events;"                           \
    "CREATE INDEX events_by_type ON events (type);"                                                \
    "CREATE INDEX events_by_session ON events (session);"                                          \
    "CREATE INDEX events_by_workflow ON events (workflow);"                                        \
    "CREATE INDEX events_by_principal ON events (principal);"                                      \
    "CREATE TABLE spans (span INTEGER PRIMARY KEY, earliest INTEGER NOT NULL,"                     \
    "  latest INTEGER NOT NULL);"                                                                  \
    "INSERT INTO spans SELECT seq >> 10, min(time), max(time) FROM events GROUP BY 1;"             \
    "CREATE TRIGGER event_in_span AFTER INSERT ON events BEGIN"                                    \
    "  INSERT INTO spans VALUES (new.seq >> 10, new.time, new.time) ON CONFLICT (span) DO UPDATE"  \
    "  SET earliest = min(earliest, new.time), latest = max(latest, new.time); END;"               \
    "CREATE TABLE floods (box TEXT NOT NULL, principal TEXT NOT NULL, type TEXT NOT NULL,"         \
    "  session TEXT NOT NULL, workflow TEXT NOT NULL, count INTEGER NOT NULL,"                     \
    "  first INTEGER NOT NULL, last INTEGER NOT NULL, PRIMARY KEY (box, principal, type))"         \
    "  WITHOUT ROWID;"
