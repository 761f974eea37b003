/* db.h: the SQLite connection, for the files of store/ alone.
 *
 * Writes gather in one transaction, which commits when the loop is next idle or on db_commit().
 * A commit survives the daemon's death at once, and a power cut after the next checkpoint.
 * Once one has failed, memory is ahead of the store: all later ones fail too and the daemon soon
 * leaves, for the next one to recover as after a crash.
 *
 * Parameters follow a string with one letter for each: s for a C string or NULL, i for int64_t,
 * j for json_t * and b for struct slice. */
#pragma once

#include "loop/flush.h"
#include "json/json.h"

#include <sqlite3.h>

#define AUTO_ROWS __attribute__((cleanup(db_rows_drop)))

/* Opens state.db in the working directory, and brings its schema up to date. */
int db_open(struct err *e);
/* A failure shows in the next commit. sql must be a constant: its statement is kept. */
void db_write(const char *sql, const char *types, ...);
int db_commit(struct err *e);
struct flush *db_flush(struct task *owner, struct err *e);
/* What is deleted is zeroed in the database, but lives on in the log. This empties the log soon. */
void db_scrub(void);

sqlite3_stmt *db_query(const char *sql, const char *types, ...);
/* Does not return if the file cannot be read. */
bool db_next_row(sqlite3_stmt *rows);
void db_rows_drop(sqlite3_stmt **rows);
const char *db_text(sqlite3_stmt *rows, int column);
json_t *db_json(sqlite3_stmt *rows, int column);
/* These take a query, and give the first column of its first row; with no row, NULL or 0. */
json_t *db_first_json(sqlite3_stmt *query);
int64_t db_first_number(sqlite3_stmt *query);
/* Takes a query. */
bool db_has_row(sqlite3_stmt *query);
/* Takes a query for a record and its number, and moves *after to that. NULL if there is none. */
json_t *db_next_record(sqlite3_stmt *query, int64_t *after);

/* In link.c. Returns an SQLite status. */
int db_define_event_link(sqlite3 *connection);

/* Entry N takes the schema from version N to N + 1. Released entries are never changed. */
extern const char *const MIGRATIONS[];
