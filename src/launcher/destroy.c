#include "launcher/destroy.h"

#include "base/dir.h"
#include "base/fd.h"
#include "launcher/cgroup.h"
#include "launcher/disk.h"
#include "launcher/files.h"
#include "launcher/keeper_find.h"
#include "launcher/record.h"

#include <errno.h>
#include <sys/file.h>

int destroy(const struct host *host, const char *id, struct err *e)
{
    AUTO_FD int dir_fd = dir_open(host->boxes_fd, id);
    if (dir_fd < 0)
        return errno == ENOENT ? disk_leave_pool(host, id, e)
                               : err_sys(e, "open the box's directory");
    /* The processes end at once, but the files wait for a copy that is under way. If that is a
     * rollback's, it needs the directory's lock, and becomes the next keeper. */
    if (keeper_end(dir_fd, KEEPER_DISCARD_FILES, e) < 0)
        return -1;
    flock(dir_fd, LOCK_UN);
    AUTO_FD int lock_fd = record_lock(dir_fd);
    if (lock_fd < 0 && errno != ENOENT)
        return err_sys(e, "lock the box's record");
    if (keeper_end(dir_fd, KEEPER_DISCARD_FILES, e) < 0 || cgroup_remove(dir_fd, e) < 0 ||
        disk_leave_pool(host, id, e) < 0)
        return -1;
    /* Last, because the directory is the record that the rest exists. */
    return files_remove(host, host->boxes_fd, id) < 0 ? err_sys(e, "remove the box's files") : 0;
}
