#include "guest/project.h"

#include "base/dir.h"
#include "base/fd.h"
#include "guest/settings.h"

#include <fcntl.h>
#include <unistd.h>

int file_op_fill(struct file_call *call, struct err *e)
{
    AUTO_FD int dir_fd = dir_open(AT_FDCWD, call->path);
    AUTO_DIR DIR *listing = dir_fd < 0 ? NULL : dir_list(dir_fd);
    if (!listing)
        return err_file(e, "cannot open the directory %s", call->path);
    for (const char *name; (name = dir_next(listing));) {
        if (dir_remove_tree(dir_fd, name) == 0)
            continue;
        err_file(e, "cannot remove %s/%s to make way", call->path, name);
        return err_remedy(e,
                          "Use an image whose %s is empty or the user's, and mount nothing there.",
                          call->path);
    }
    if (file_op_unpack(call, e) < 0)
        return -1;
    /* Or else, after a crash, untouched files would pass for emptied ones. */
    if (settings()->caches_files && syncfs(dir_fd) < 0)
        return err_file(e, "cannot write out %s", call->path);
    return 0;
}
