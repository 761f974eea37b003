#pragma once

#define STOPS_TABLES                                                                               \
    "CREATE TABLE stops (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);"
