/* SQLite's "WAL-reset" race, staged through a VFS: a commit starts the log over just after a
 * checkpoint on another thread has read the log's header. */
#include "support.h"

#include "daemon/store/db.h"

#include <pthread.h>
#include <semaphore.h>

enum { CHECKPOINT_LOCK = 1 }; /* of the locks in the log's index */

static sqlite3_vfs *real_vfs;
static const sqlite3_io_methods *real_methods;
static pthread_t main_thread;
static sem_t may_go_on, checkpoint_over;
static int checkpoints;
static bool in_checkpoint, has_raced;

static int add_row(int64_t size)
{
    struct err e;
    db_write("INSERT INTO rows VALUES (zeroblob(?))", "i", size);
    return db_commit(&e);
}

static int watch_lock(sqlite3_file *file, int first, int count, int flags)
{
    int status = real_methods->xShmLock(file, first, count, flags);
    if (first == CHECKPOINT_LOCK && status == SQLITE_OK) {
        in_checkpoint = flags & SQLITE_SHM_LOCK;
        if (in_checkpoint)
            checkpoints++;
        else
            sem_post(&checkpoint_over);
        if (!in_checkpoint && checkpoints == 1)
            sem_wait(&may_go_on);
    }
    return status;
}

/* A checkpoint calls this once it has read a header that is new to it. The main thread waits. */
static int commit_meanwhile(sqlite3_file *file, sqlite3_int64 offset, void *page)
{
    if (in_checkpoint && checkpoints == 3 && !has_raced)
        has_raced = add_row(1) == 0;
    return real_methods->xUnfetch(file, offset, page);
}

static int open_watched(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *out)
{
    static sqlite3_io_methods watched;
    bool is_watched = (flags & SQLITE_OPEN_MAIN_DB) && !pthread_equal(pthread_self(), main_thread);
    int status = real_vfs->xOpen(real_vfs, name, file, flags, out);
    if (is_watched && status == SQLITE_OK) {
        real_methods = file->pMethods;
        watched = *real_methods;
        watched.xShmLock = watch_lock;
        watched.xUnfetch = commit_meanwhile;
        file->pMethods = &watched;
    }
    return status;
}

static void watch_the_thread(void)
{
    static sqlite3_vfs vfs;
    real_vfs = sqlite3_vfs_find(NULL);
    vfs = *real_vfs;
    vfs.zName = "watched";
    vfs.xOpen = open_watched;
    main_thread = pthread_self();
    sem_init(&may_go_on, 0, 0);
    sem_init(&checkpoint_over, 0, 0);
    assert_int_equal(sqlite3_vfs_register(&vfs, true), SQLITE_OK);
}

static int rows_in_the_file(void)
{
    sqlite3 *reader;
    sqlite3_stmt *rows;
    assert_int_equal(sqlite3_open("state.db", &reader), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(reader, "SELECT count(*) FROM rows", -1, &rows, NULL), 0);
    assert_int_equal(sqlite3_step(rows), SQLITE_ROW);
    int count = sqlite3_column_int(rows, 0);
    sqlite3_finalize(rows);
    sqlite3_close(reader);
    return count;
}

static void no_commit_is_lost_to_a_checkpoint(void **state)
{
    struct err e;
    watch_the_thread();
    assert_int_equal(db_open(&e), 0);
    db_write("CREATE TABLE rows (content BLOB)", "");
    assert_int_equal(add_row(MIB(8)), 0);
    sem_wait(&checkpoint_over);
    /* Each asks for a checkpoint, and the last of those finds the whole log copied. */
    assert_int_equal(add_row(MIB(5)), 0);
    assert_int_equal(add_row(MIB(5)), 0);
    sem_post(&may_go_on);
    sem_wait(&checkpoint_over);
    sem_wait(&checkpoint_over);
    assert_true(has_raced);
    assert_int_equal(add_row(1), 0);
    assert_int_equal(rows_in_the_file(), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(no_commit_is_lost_to_a_checkpoint)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
