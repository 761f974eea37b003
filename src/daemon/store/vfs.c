#include "daemon/store/vfs.h"

#include "base/buf.h"
#include "base/mem.h"

#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

/* From the log's file format: a frame's header names a size only if the frame ends a commit. */
enum { FRAME_HEADER_SIZE = 24, COMMIT_SIZE_AT = 4 };
enum { MOST_GATHERED = 120 * 1024 }; /* SQLite writes less than 128 KiB at once */

/* It follows SQLite's own file. Whatever could tell that bytes are held first writes them. */
struct log {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *usual;
    struct buf held;
    sqlite3_int64 held_at;
    bool ends_commit; /* the next write is a commit's last */
};

static sqlite3_vfs *usual_vfs;

static struct log *log_of(sqlite3_file *file)
{
    return (struct log *)((char *)file + usual_vfs->szOsFile);
}

static int write_held(sqlite3_file *file)
{
    struct log *log = log_of(file);
    struct slice bytes = buf_slice(&log->held);
    buf_consume(&log->held, bytes.len);
    return bytes.len ? log->usual->xWrite(file, bytes.ptr, (int)bytes.len, log->held_at) : SQLITE_OK;
}

static bool heads_last_frame(const uint8_t *bytes, int len)
{
    return len == FRAME_HEADER_SIZE && memcmp(bytes + COMMIT_SIZE_AT, "\0\0\0", 4) != 0;
}

/* A commit's last header is not held either: SQLite may write it again, with nothing after it. */
static int log_write(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 at)
{
    struct log *log = log_of(file);
    bool is_last_page = log->ends_commit;
    log->ends_commit = heads_last_frame(bytes, len);
    bool follows = at == log->held_at + (sqlite3_int64)log->held.len &&
                   log->held.len + (size_t)len <= MOST_GATHERED;
    int status = follows ? SQLITE_OK : write_held(file);
    if (status != SQLITE_OK)
        return status;
    if (log->held.len == 0)
        log->held_at = at;
    if (!buf_append(&log->held, bytes, (size_t)len))
        return SQLITE_IOERR_WRITE;
    return is_last_page || log->ends_commit ? write_held(file) : SQLITE_OK;
}

static int log_read(sqlite3_file *file, void *out, int len, sqlite3_int64 at)
{
    int status = write_held(file);
    return status ? status : log_of(file)->usual->xRead(file, out, len, at);
}

static int log_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    int status = write_held(file);
    return status ? status : log_of(file)->usual->xTruncate(file, size);
}

static int log_sync(sqlite3_file *file, int flags)
{
    int status = write_held(file);
    return status ? status : log_of(file)->usual->xSync(file, flags);
}

static int log_size(sqlite3_file *file, sqlite3_int64 *size)
{
    int status = write_held(file);
    return status ? status : log_of(file)->usual->xFileSize(file, size);
}

/* What is still held was never committed. */
static int log_close(sqlite3_file *file)
{
    buf_free(&log_of(file)->held);
    return log_of(file)->usual->xClose(file);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *got)
{
    int status = usual_vfs->xOpen(vfs, name, file, flags, got);
    if (status != SQLITE_OK || !(flags & SQLITE_OPEN_WAL))
        return status;
    struct log *log = log_of(file);
    *log = (struct log){*file->pMethods, file->pMethods, .held.max = MOST_GATHERED};
    log->methods.xWrite = log_write;
    log->methods.xRead = log_read;
    log->methods.xTruncate = log_truncate;
    log->methods.xSync = log_sync;
    log->methods.xFileSize = log_size;
    log->methods.xClose = log_close;
    file->pMethods = &log->methods;
    return SQLITE_OK;
}

static int keep_path_relative(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    (void)vfs;
    snprintf(out, (size_t)size, "./%s", path);
    return SQLITE_OK;
}

int vfs_register(void)
{
    static sqlite3_vfs own;
    usual_vfs = sqlite3_vfs_find(NULL);
    own = *usual_vfs;
    own.zName = VFS_NAME;
    own.szOsFile += (int)sizeof(struct log);
    own.xOpen = open_file;
    own.xFullPathname = keep_path_relative;
    return sqlite3_vfs_register(&own, 0);
}
