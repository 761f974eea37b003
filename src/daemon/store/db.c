#include "daemon/store/db.h"

#include "base/fd.h"
#include "base/home_format.h"
#include "base/log.h"
#include "base/mem.h"
#include "loop/loop.h"

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define DB_FILE "state.db"
#define RELATIVE_VFS "relative"

enum { MAX_STATEMENTS = 512, CHECKPOINT_PAGES = 1000, MOST_LOG_PAGES = 20000 };
enum { LAST_MOMENTS_MS = 1000 }; /* to tell clients, and to remove a box that fills the disk */
enum { SCRUB_DELAY_MS = 1000, SCRUB_RETRY_MS = 250 };

static sqlite3 *db;
static struct task committer, leaver, scrubber;
static bool is_open, scrub_wanted;
static atomic_uint commits = 1, commits_checkpointed;
static bool write_failed;
static char write_failure[200];
static sem_t checkpoint_wanted;

/* Started by root, the daemon can reach its directory only as its working directory. */
static int keep_path_relative(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    (void)vfs;
    snprintf(out, (size_t)size, "./%s", path);
    return SQLITE_OK;
}

static int connect_to_file(sqlite3 **out)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    int status = sqlite3_open_v2(DB_FILE, out, flags, RELATIVE_VFS);
    return status ? status : sqlite3_busy_timeout(*out, 2000);
}

/* Before 3.51.3, SQLite loses commits if the log starts over just as a checkpoint begins (its
 * "WAL-reset bug"). An open reader either keeps the log from starting over or, if all of it has
 * been copied, keeps the checkpoint from doing anything. */
static bool checkpoint_beside(sqlite3 *own, sqlite3 *reader)
{
    bool is_reading = !sqlite3_exec(reader, "BEGIN; PRAGMA schema_version", NULL, NULL, NULL);
    if (is_reading)
        sqlite3_exec(own, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL, NULL);
    sqlite3_exec(reader, "ROLLBACK", NULL, NULL, NULL);
    return is_reading;
}

/* A checkpoint waits for the disk, which a box can keep busy for seconds. */
static void *run_checkpoints(void *unused)
{
    sqlite3 *own = NULL, *reader = NULL;
    while (sem_wait(&checkpoint_wanted) < 0)
        continue;
    if (connect_to_file(&own) != SQLITE_OK || connect_to_file(&reader) != SQLITE_OK)
        return unused;
    for (;; sem_wait(&checkpoint_wanted)) {
        unsigned covered = commits;
        if (checkpoint_beside(own, reader))
            commits_checkpointed = covered;
    }
}

static int after_commit(void *unused, sqlite3 *connection, const char *name, int pages)
{
    (void)unused;
    static int pages_when_asked;
    commits++;
    if (pages < pages_when_asked)
        pages_when_asked = 0;
    /* The log starts over only after a checkpoint that no write overtook. */
    if (pages >= MOST_LOG_PAGES) {
        sqlite3_wal_checkpoint(connection, name);
    } else if (pages >= pages_when_asked + CHECKPOINT_PAGES) {
        pages_when_asked = pages;
        sem_post(&checkpoint_wanted);
    }
    return SQLITE_OK;
}

static void commit_step(void *unused)
{
    (void)unused;
    struct err e;
    db_commit(&e);
}

/* The thread does the copying, so that cutting the log off here waits for no disk. */
static void scrub_step(void *unused)
{
    (void)unused;
    struct err e;
    if (db_commit(&e) < 0)
        return;
    if (commits_checkpointed != commits)
        sem_post(&checkpoint_wanted);
    else if (!sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL))
        scrub_wanted = false;
    if (scrub_wanted)
        task_wake_in(&scrubber, SCRUB_RETRY_MS);
}

void db_scrub(void)
{
    if (!scrub_wanted)
        task_wake_in(&scrubber, SCRUB_DELAY_MS);
    scrub_wanted = true;
}

static void leave(void *unused)
{
    (void)unused;
    loop_stop();
}

static int failed_to_open(struct err *e)
{
    err_set(e, &ERR_INTERNAL, "cannot use state/" DB_FILE " in HUTCH_HOME: %s", sqlite3_errmsg(db));
    return err_remedy(e, "Check that the disk has room. If the file is damaged, move it away: the "
                         "boxes that it lists are then removed.");
}

static int migrate(struct err *e)
{
    AUTO_ROWS sqlite3_stmt *rows = db_query("PRAGMA user_version", "");
    if (!db_next_row(rows))
        return failed_to_open(e);
    int version = sqlite3_column_int(rows, 0);
    db_rows_drop(&rows);
    if (home_format_check(version, e) < 0)
        return -1;
    if (sqlite3_exec(db,
                     "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA temp_store=MEMORY;"
                     "PRAGMA journal_size_limit=16777216; PRAGMA secure_delete=ON",
                     NULL, NULL, NULL))
        return failed_to_open(e);
    if (version == HOME_FORMAT)
        return 0;
    for (; version < HOME_FORMAT; version++) {
        AUTO_FREE char *script = mem_format("BEGIN; %s PRAGMA user_version=%d; COMMIT",
                                            MIGRATIONS[version], version + 1);
        if (sqlite3_exec(db, script, NULL, NULL, NULL))
            return failed_to_open(e);
    }
    /* An older release looks for the format in the file itself, and not in the log. */
    return sqlite3_wal_checkpoint(db, NULL) ? failed_to_open(e) : 0;
}

int db_open(struct err *e)
{
    /* Nobody reads the statistics, and they cost a lock in each allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    static sqlite3_vfs relative;
    relative = *sqlite3_vfs_find(NULL);
    relative.zName = RELATIVE_VFS;
    relative.xFullPathname = keep_path_relative;
    if (sqlite3_vfs_register(&relative, 0) || connect_to_file(&db) || db_define_event_link(db))
        return failed_to_open(e);
    if (migrate(e) < 0)
        return -1;
    pthread_t thread;
    if (sem_init(&checkpoint_wanted, 0, 0) < 0 ||
        pthread_create(&thread, NULL, run_checkpoints, NULL))
        return err_sys(e, "start the store's thread");
    sqlite3_wal_hook(db, after_commit, NULL);
    task_init(&committer, commit_step, NULL);
    task_init(&leaver, leave, NULL);
    task_init(&scrubber, scrub_step, NULL);
    is_open = true;
    return 0;
}

/* The log, unlike the database, carries no lock that closing a descriptor of it would drop. */
struct flush *db_flush(struct task *owner, struct err *e)
{
    if (db_commit(e) < 0)
        return NULL;
    AUTO_FD int log = open(DB_FILE "-wal", O_RDONLY | O_CLOEXEC);
    if (log < 0) {
        err_sys(e, "open the store's log");
        return NULL;
    }
    return flush_start(&log, 1, owner, e);
}

static sqlite3_stmt *statement_for(const char *sql)
{
    static struct {
        const char *sql;
        sqlite3_stmt *statement;
    } kept[MAX_STATEMENTS];
    size_t i = 0;
    while (kept[i].sql && kept[i].sql != sql)
        i++;
    assert(i + 1 < MAX_STATEMENTS);
    kept[i].sql = sql;
    if (!kept[i].statement)
        sqlite3_prepare_v3(db, sql, -1, SQLITE_PREPARE_PERSISTENT, &kept[i].statement, NULL);
    return kept[i].statement;
}

static void bind_json(sqlite3_stmt *statement, int index, const json_t *value)
{
    AUTO_BUF struct buf text = {.max = MIB(16)};
    json_write(&text, value);
    sqlite3_bind_text(statement, index, buf_str(&text), -1, SQLITE_TRANSIENT);
}

static sqlite3_stmt *bound_statement(const char *sql, const char *types, va_list args)
{
    sqlite3_stmt *statement = statement_for(sql);
    for (int i = 1; statement && *types; i++, types++) {
        if (*types == 's') {
            sqlite3_bind_text(statement, i, va_arg(args, const char *), -1, SQLITE_TRANSIENT);
        } else if (*types == 'i') {
            sqlite3_bind_int64(statement, i, va_arg(args, int64_t));
        } else if (*types == 'j') {
            bind_json(statement, i, va_arg(args, const json_t *));
        } else {
            struct slice bytes = va_arg(args, struct slice);
            sqlite3_bind_blob64(statement, i, bytes.ptr, bytes.len, SQLITE_STATIC);
        }
    }
    return statement;
}

static void execute(sqlite3_stmt *statement)
{
    if (sqlite3_step(statement) != SQLITE_DONE && !write_failed) {
        write_failed = true;
        snprintf(write_failure, sizeof write_failure, "%s", sqlite3_errmsg(db));
    }
    db_rows_drop(&statement);
}

void db_write(const char *sql, const char *types, ...)
{
    if (sqlite3_get_autocommit(db)) {
        execute(statement_for("BEGIN IMMEDIATE"));
        task_wake(&committer);
    }
    va_list args;
    va_start(args, types);
    execute(bound_statement(sql, types, args));
    va_end(args);
}

int db_commit(struct err *e)
{
    static bool leaving;
    if (!write_failed && !sqlite3_get_autocommit(db))
        execute(statement_for("COMMIT"));
    if (!write_failed)
        return 0;
    if (!sqlite3_get_autocommit(db))
        execute(statement_for("ROLLBACK"));
    if (!leaving) {
        log_line("cannot write the state, so leaving: %s", write_failure);
        task_wake_in(&leaver, LAST_MOMENTS_MS);
    }
    leaving = true;
    err_set(e, &ERR_IO, "cannot write hutch's state: %s", write_failure);
    return err_remedy(e, "Free some space on the disk that holds HUTCH_HOME.");
}

sqlite3_stmt *db_query(const char *sql, const char *types, ...)
{
    va_list args;
    va_start(args, types);
    sqlite3_stmt *rows = bound_statement(sql, types, args);
    va_end(args);
    return rows;
}

/* Callers take no row to mean that there is none, and would then sweep away a box's files, or
 * start a budget afresh. So the daemon leaves as if it had crashed. */
static void leave_if_unreadable(int status)
{
    bool is_the_querys_fault = status == SQLITE_ERROR || status == SQLITE_TOOBIG;
    if (is_the_querys_fault || !is_open)
        return;
    log_line("leaving, rather than act on a part of state/" DB_FILE ": check its disk");
    _Exit(EXIT_FAILURE);
}

bool db_next_row(sqlite3_stmt *rows)
{
    int status = rows ? sqlite3_step(rows) : sqlite3_errcode(db);
    if (status != SQLITE_ROW && status != SQLITE_DONE) {
        log_line("cannot read the state: %s", sqlite3_errmsg(db));
        leave_if_unreadable(status);
    }
    return status == SQLITE_ROW;
}

void db_rows_drop(sqlite3_stmt **rows)
{
    if (*rows) {
        sqlite3_reset(*rows);
        sqlite3_clear_bindings(*rows);
    }
    *rows = NULL;
}

const char *db_text(sqlite3_stmt *rows, int column)
{
    const char *text = (const char *)sqlite3_column_text(rows, column);
    return text ? text : "";
}

json_t *db_json(sqlite3_stmt *rows, int column)
{
    struct err e;
    json_t *value = json_parse(slice_str(db_text(rows, column)), &e);
    return value ? value : json_object();
}

json_t *db_first_json(sqlite3_stmt *query)
{
    AUTO_ROWS sqlite3_stmt *rows = query;
    return db_next_row(rows) ? db_json(rows, 0) : NULL;
}

int64_t db_first_number(sqlite3_stmt *query)
{
    AUTO_ROWS sqlite3_stmt *rows = query;
    return db_next_row(rows) ? sqlite3_column_int64(rows, 0) : 0;
}

bool db_has_row(sqlite3_stmt *query)
{
    AUTO_ROWS sqlite3_stmt *rows = query;
    return db_next_row(rows);
}

json_t *db_next_record(sqlite3_stmt *query, int64_t *after)
{
    AUTO_ROWS sqlite3_stmt *rows = query;
    if (!db_next_row(rows))
        return NULL;
    *after = sqlite3_column_int64(rows, 1);
    return db_json(rows, 0);
}
