#pragma once

/* `scope` is a digest of the whole scope; the other columns are for filters. `realm` has that and
 * the principal's as words, so that a search reads only its own part of the index. */
#define MEMORY_TABLES                                                                              \
    "CREATE TABLE memories ("                                                                      \
    "  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL,"                     \
    "  principal TEXT NOT NULL, workflow TEXT, project TEXT, risk TEXT, session TEXT,"             \
    "  untrusted INTEGER NOT NULL,"                                                                \
    "  expires_at INTEGER NOT NULL, record TEXT NOT NULL, realm TEXT NOT NULL,"                    \
    "  text TEXT NOT NULL);"                                                                       \
    "CREATE INDEX memories_by_scope ON memories (scope, seq, expires_at);"                         \
    "CREATE INDEX memories_by_principal ON memories (principal, expires_at);"                      \
    "CREATE INDEX memories_by_session ON memories (session);"                                      \
    "CREATE INDEX memories_by_expiry ON memories (expires_at);"                                    \
    "CREATE VIRTUAL TABLE memory_words USING fts5 ("                                               \
    "  realm, text, content = memories, content_rowid = seq, columnsize = 0,"                      \
    "  tokenize = 'porter unicode61 remove_diacritics 2');"                                        \
    "CREATE TRIGGER memory_added AFTER INSERT ON memories BEGIN"                                   \
    "  INSERT INTO memory_words (rowid, realm, text) VALUES (new.seq, new.realm, new.text); END;"  \
    "CREATE TRIGGER memory_removed AFTER DELETE ON memories BEGIN"                                 \
    "  INSERT INTO memory_words (memory_words, rowid, realm, text)"                                \
    "  VALUES ('delete', old.seq, old.realm, old.text); END;"
