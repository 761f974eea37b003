#include "launcher/record.h"

#include "base/fd.h"
#include "base/mem.h"
#include "launcher/launch.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static const uint64_t LARGEST_RECORD = (uint64_t)LAUNCHER_MAX_GRANTS * GRANT_MAX_SAVED + KIB(4);

void record_free(struct record *record)
{
    buf_free(&record->stored);
}

static bool parse(struct record *record)
{
    struct slice m = buf_slice(&record->stored);
    record->image.on_host = msg_get_u64(m, LF_ON_HOST, 0);
    record->disk = msg_get_u64(m, LF_DISK, 0);
    record->persistent = msg_get_u64(m, LF_PERSISTENT, 0);
    record->walls = (enum walls)msg_get_u64(m, LF_WALLS, WALLS_NAMESPACES);
    /* The tree comes last, so a record that was cut short lacks it. */
    return msg_is_valid(m) &&
           msg_get_str(m, LF_TREE, record->image.tree, sizeof record->image.tree) &&
           (!*record->image.tree || tree_id_is_valid(record->image.tree));
}

int record_read(int dir_fd, struct record *out)
{
    *out = (struct record){.stored.max = LARGEST_RECORD};
    if (file_read(dir_fd, RECORD_FILE, &out->stored) < 0)
        return -1;
    if (parse(out))
        return 0;
    errno = EUCLEAN;
    return -1;
}

int record_write(int dir_fd, const struct record *record, bool durably)
{
    AUTO_FD int fd = openat(dir_fd, RECORD_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fd_write_all(fd, record->stored.data, record->stored.len) < 0)
        return -1;
    return durably ? fsync(fd) : 0;
}

int record_lock(int dir_fd)
{
    AUTO_FD int fd = openat(dir_fd, RECORD_FILE, O_RDWR | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, &st) < 0)
        return -1;
    errno = ENOENT;
    return st.st_nlink ? fd_take(&fd) : -1;
}

void record_of_launch(const struct launch *launch, struct record *out)
{
    *out = (struct record){.stored.max = LARGEST_RECORD};
    grants_save(&launch->spec, launch->grants, &out->stored);
    msg_put_u64(&out->stored, LF_DISK, launch->spec.limits.disk);
    msg_put_u64(&out->stored, LF_PERSISTENT, launch->spec.persistent);
    msg_put_u64(&out->stored, LF_WALLS, launch->spec.walls);
    msg_put_u64(&out->stored, LF_ON_HOST, launch->spec.image.on_host);
    msg_put_str(&out->stored, LF_TREE, launch->spec.image.tree);
    parse(out);
}

int record_reopen_grants(const struct record *record, struct launch *launch, struct err *e)
{
    if (grants_load(launch->host, buf_slice(&record->stored), &launch->spec, launch->grants, e) < 0)
        return -1;
    return launch_spec_check(&launch->spec, e);
}
