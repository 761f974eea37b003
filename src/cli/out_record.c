#include "cli/out_record.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/out_dir.h"
#include "cli/print.h"
#include "cli/prune.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* Each record is a file that is named after its box and holds the path. */
#define RECORDS "client/out"
#define PRUNE_AFTER_MS DAYS(7)

static int open_records(const char *box_id, struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home || api_check_box_id(box_id, e) < 0)
        return -1;
    int fd = dir_make_path(home->fd, RECORDS, 0700);
    return fd < 0 ? err_sys(e, "cannot open %s/" RECORDS, home->path) : fd;
}

int out_record_save(struct conn *conn, const char *box_id, const char *path, struct err *e)
{
    AUTO_FD int records_fd = open_records(box_id, e);
    if (records_fd < 0)
        return -1;
    if (file_create(records_fd, box_id, 0600, slice_str(path)) < 0)
        return err_sys(e, "cannot note down the --out directory");
    if (prune_is_due())
        prune_forgotten(conn, records_fd, PRUNE_AFTER_MS);
    return 0;
}

bool out_record_exists(const char *box_id)
{
    AUTO_FD int records_fd = open_records(box_id, &(struct err){0});
    /* When in doubt, yes: collecting then reports the cause, and no /out is thrown away. */
    return records_fd < 0 || faccessat(records_fd, box_id, F_OK, 0) == 0 || errno != ENOENT;
}

void out_record_remove(const char *box_id)
{
    AUTO_FD int records_fd = open_records(box_id, &(struct err){0});
    if (records_fd >= 0)
        unlinkat(records_fd, box_id, 0);
}

/* Leaves path empty if there is no record. Its lock makes a `wait` and an `rm` take turns. */
static int read_locked(int records_fd, const char *box_id, int *lock_fd, struct buf *path,
                       struct err *e)
{
    *lock_fd = openat(records_fd, box_id, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if ((*lock_fd < 0 || TEMP_FAILURE_RETRY(flock(*lock_fd, LOCK_EX)) < 0 ||
         file_read(records_fd, box_id, path) < 0) &&
        errno != ENOENT)
        return err_sys(e, "cannot read where the /out of box %s is to go", box_id);
    return 0;
}

int out_record_collect(struct conn *conn, const char *box_id, const char *instead, struct err *e)
{
    AUTO_FD int records_fd = open_records(box_id, e), lock_fd = -1;
    AUTO_BUF struct buf recorded = {.max = KIB(16)};
    if (records_fd < 0 || read_locked(records_fd, box_id, &lock_fd, &recorded, e) < 0)
        return -1;
    if (!instead && recorded.len == 0)
        return 0;
    AUTO_JSON json_t *box = api_box_call(conn, API_GET, box_id, "/wait", e);
    if (!box || out_dir_collect(conn, box, instead ? instead : buf_str(&recorded), e) < 0)
        return -1;
    if (instead && field_is(box, "out", "collected"))
        print_note("the /out of box %s has been collected already", box_id);
    else if (recorded.len == 0 && field_is(box, "out", "none"))
        print_note("box %s kept no /out: it was empty, or the box was made without --out", box_id);
    unlinkat(records_fd, box_id, 0);
    return 0;
}
