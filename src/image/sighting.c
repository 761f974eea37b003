#include "image/sighting.h"

#include "base/fd.h"
#include "wire/tar.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int sighting_read_link(const struct sighting *s, const char *path, char out[PATH_MAX],
                       struct err *e)
{
    ssize_t n = s->disk ? ext4_read(s->disk, s->st.st_ino, 0, out, PATH_MAX, e)
                        : readlinkat(s->dir_fd, s->name, out, PATH_MAX - 1);
    if (n < 0)
        return s->disk ? -1 : err_set(e, &ERR_IO, "read the link /%.300s: %m", path);
    if (n == 0 || n == PATH_MAX || memchr(out, '\0', (size_t)n))
        return err_set(e, &ERR_BAD_DISK, "the link /%.300s has no valid target", path);
    out[n] = '\0';
    return 0;
}

int reading_open(struct reading *r, const struct sighting *s, const char *path, struct err *e)
{
    *r = (struct reading){.fd = -1, .disk = s->disk, .ino = s->st.st_ino, .path = path};
    if (s->disk)
        return 0;
    r->fd = openat(s->dir_fd, s->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return r->fd < 0 ? err_set(e, &ERR_IO, "open /%.300s: %m", path) : 0;
}

ssize_t reading_next(struct reading *r, void *out, size_t len, struct err *e)
{
    ssize_t n =
        r->disk ? ext4_read(r->disk, r->ino, r->offset, out, len, e) : read(r->fd, out, len);
    if (n < 0)
        return r->disk ? -1 : err_set(e, &ERR_IO, "read %.300s: %m", r->path);
    r->offset += (uint64_t)n;
    return n;
}

static void put_xattr(void *out, const char *name, struct slice value)
{
    if (traits_keeps_xattr(name))
        tar_put_xattr(out, name, value);
}

int reading_xattrs(const struct reading *r, struct buf *out, struct err *e)
{
    out->max = READING_MAX_XATTRS;
    if (r->disk)
        return ext4_visit_xattrs(r->disk, r->ino, put_xattr, out, e);
    traits_visit_xattrs(r->fd, put_xattr, out);
    return 0;
}

void reading_close(struct reading *r)
{
    fd_drop(&r->fd);
}
