#pragma once

#define BROKER_TABLES                                                                              \
    "CREATE TABLE tool_pins ("                                                                     \
    " seq INTEGER PRIMARY KEY AUTOINCREMENT, server TEXT NOT NULL, digest TEXT NOT NULL,"          \
    " tools TEXT NOT NULL, box TEXT NOT NULL, seen_at INTEGER NOT NULL, accepted_at INTEGER,"      \
    " UNIQUE (server, digest));"
