#pragma once

#define APPROVALS_TABLES                                                                           \
    "CREATE TABLE approvals (seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"      \
    " box TEXT NOT NULL, principal TEXT NOT NULL, digest TEXT NOT NULL,"                           \
    " asked_at INTEGER NOT NULL, waiting INTEGER NOT NULL, holds_until INTEGER NOT NULL,"          \
    " record TEXT NOT NULL);"                                                                      \
    "CREATE INDEX approvals_by_box ON approvals (box, asked_at);"                                  \
    "CREATE INDEX approvals_by_age ON approvals (asked_at);"                                       \
    "CREATE INDEX approvals_waiting ON approvals (seq) WHERE waiting;"                             \
    "CREATE INDEX approvals_standing ON approvals (digest) WHERE holds_until > 0;"
