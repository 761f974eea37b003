/* What an entry has only on request: names for its ids, the kind of a link's target, and the
 * extended attributes in the user's namespace. */
#include "guest/file_call.h"

#include "base/mem.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <string.h>
#include <sys/xattr.h>

#define NAMESPACE "user."

/* Most entries of a directory have the owner of the one before. */
struct last_name {
    bool is_known;
    unsigned id;
    char name[64];
};

static void put_name(struct buf *m, uint8_t tag, const char *table, unsigned id,
                     struct last_name *last)
{
    if (!last->is_known || last->id != id) {
        *last = (struct last_name){.is_known = true, .id = id};
        user_name_in(table, id, last->name, sizeof last->name);
    }
    msg_put_str(m, tag, last->name);
}

static void put_xattrs(struct buf *m, const char *path)
{
    char names[GUEST_MAX_XATTRS], value[GUEST_MAX_XATTRS];
    ssize_t len = listxattr(path, names, sizeof names);
    size_t size = 0;
    for (const char *name = names; len > 0 && name < names + len; name = strchr(name, '\0') + 1) {
        struct slice own = slice_str(name);
        ssize_t n = slice_skip(&own, NAMESPACE) && !strchr(name, '=')
                        ? getxattr(path, name, value, sizeof value)
                        : -1;
        AUTO_BUF struct buf entry = {.max = GUEST_MAX_XATTRS - size};
        if (n >= 0 && buf_append(&entry, own.ptr, own.len) && buf_append(&entry, "=", 1) &&
            buf_append(&entry, value, (size_t)n)) {
            msg_put(m, GF_XATTR, buf_slice(&entry));
            size += entry.len;
        }
    }
}

void file_call_add_details(const struct file_call *call, struct buf *m, const struct stat *st,
                           const char *path)
{
    static struct last_name owner, group;
    struct stat target;
    if (!msg_get_u64(call->request, GF_DETAILS, 0))
        return;
    put_name(m, GF_OWNER, "/etc/passwd", st->st_uid, &owner);
    put_name(m, GF_GROUP, "/etc/group", st->st_gid, &group);
    if (S_ISLNK(st->st_mode) && stat(path, &target) == 0)
        msg_put_u64(m, GF_TARGET_MODE, target.st_mode);
    put_xattrs(m, path);
}

int file_call_set_xattrs(const struct file_call *call, int fd, struct err *e)
{
    for (struct slice rest = call->request, value, own; msg_next(&rest, GF_XATTR, &value);) {
        slice_split(&value, '=', &own);
        AUTO_FREE char *name = mem_format(NAMESPACE "%.*s", (int)own.len, (const char *)own.ptr);
        if (fsetxattr(fd, name, value.ptr, value.len, 0) < 0)
            return err_file(e, "cannot give %s the attribute %s", call->path, name);
    }
    return 0;
}
