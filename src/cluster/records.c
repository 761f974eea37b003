#include "cluster/records.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "loop/flush.h"
#include "wire/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define DRAFT "draft"

enum { MAX_RECORD = 16 * 1024 };

static int dir_fd = -1;

int records_load(void (*found)(const char *box, json_t *record), struct err *e)
{
    AUTO_FD int own_fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    dir_fd = dir_make_path(own_fd, "pods", 0700);
    AUTO_DIR DIR *listing = dir_fd < 0 ? NULL : dir_list(dir_fd);
    if (!listing)
        return err_sys(e, "open the records of the boxes' pods");
    for (const char *name; (name = dir_next(listing));) {
        AUTO_BUF struct buf text = {.max = MAX_RECORD};
        if (!box_id_is_valid(name))
            continue;
        /* To go on would be to delete its pod as an orphan. */
        if (file_read(dir_fd, name, &text) < 0 && errno != ENOBUFS)
            return err_sys(e, "read the record of box %s", name);
        AUTO_JSON json_t *record = json_parse(buf_slice(&text), &(struct err){0});
        found(name, record);
    }
    return 0;
}

int records_write(const char *box, const json_t *record, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MAX_RECORD};
    json_write(&text, record);
    AUTO_FD int fd = openat(dir_fd, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || fd_write_all(fd, text.data, text.len) < 0 ||
        renameat(dir_fd, DRAFT, dir_fd, box) < 0)
        return err_sys(e, "record the pod of box %s", box);
    struct flush *flush = flush_start((int[]){fd, dir_fd}, 2, NULL, e);
    flush_release(&flush);
    return 0;
}

int records_remove(const char *box, struct err *e)
{
    if (unlinkat(dir_fd, box, 0) < 0 && errno != ENOENT)
        return err_sys(e, "remove the record of box %s", box);
    return 0;
}
