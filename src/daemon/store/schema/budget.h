#pragma once

#define BUDGET_TABLES                                                                              \
    "CREATE TABLE budgets (key TEXT PRIMARY KEY, family TEXT NOT NULL, kept INTEGER NOT NULL,"     \
    "  touched_at INTEGER NOT NULL, record TEXT NOT NULL) WITHOUT ROWID;"                          \
    "CREATE TABLE budget_reservations (id INTEGER PRIMARY KEY, record TEXT NOT NULL);"             \
    "CREATE TABLE budget_failures (key TEXT NOT NULL, call TEXT NOT NULL,"                         \
    "  PRIMARY KEY (key, call)) WITHOUT ROWID;"
