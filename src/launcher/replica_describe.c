/* A copy's owner, extended attributes, mode and times. */
#include "launcher/replica.h"

#include "launcher/ids.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define FILE_CAPABILITIES "security.capability"
#define ACL_PREFIX "system.posix_acl_"

static uid_t rebased(const struct replica *r, uid_t id)
{
    return r->rebases_ids ? r->first_id + id % IDS_PER_BOX : id;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The others, such as security labels, belong to the file system that the file is on. */
static bool is_portable(const char *attribute)
{
    return starts_with(attribute, "user.") || starts_with(attribute, "trusted.") ||
           starts_with(attribute, ACL_PREFIX) || strcmp(attribute, FILE_CAPABILITIES) == 0;
}

static void rebase_acl(const struct replica *r, char *value, size_t len)
{
    struct posix_acl_xattr_entry entry;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof entry <= len;
         at += sizeof entry) {
        memcpy(&entry, value + at, sizeof entry);
        if (le16toh(entry.e_tag) == ACL_USER || le16toh(entry.e_tag) == ACL_GROUP)
            entry.e_id = htole32(rebased(r, le32toh(entry.e_id)));
        memcpy(value + at, &entry, sizeof entry);
    }
}

/* Returns the new length: the short form, which names no root, means id 0. */
static size_t rebase_capabilities(const struct replica *r, char *value, size_t len)
{
    struct vfs_ns_cap_data data = {0};
    if (len != sizeof data && (len != XATTR_CAPS_SZ_2 || !r->first_id))
        return len;
    memcpy(&data, value, len);
    data.magic_etc = htole32(VFS_CAP_REVISION_3 | (le32toh(data.magic_etc) & VFS_CAP_FLAGS_MASK));
    data.rootid = htole32(rebased(r, le32toh(data.rootid)));
    memcpy(value, &data, sizeof data);
    return sizeof data;
}

static int copy_attributes(const struct replica *r, int from_fd, int to_fd, const char *name)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    /* These calls take no directory, and a link or a whiteout cannot be opened. */
    char from[NAME_MAX + 32], to[NAME_MAX + 32];
    snprintf(from, sizeof from, "/proc/self/fd/%d/%s", from_fd, name);
    snprintf(to, sizeof to, "/proc/self/fd/%d/%s", to_fd, name);
    ssize_t total = llistxattr(from, NULL, 0);
    if (total > 0)
        total = llistxattr(from, names, sizeof names);
    if (total < 0)
        return errno == ENOTSUP ? 0 : -1;
    for (const char *next = names; next < names + total; next += strlen(next) + 1) {
        if (!is_portable(next))
            continue;
        ssize_t len = lgetxattr(from, next, value, sizeof value);
        if (len < 0)
            return -1;
        if (starts_with(next, ACL_PREFIX))
            rebase_acl(r, value, (size_t)len);
        else if (strcmp(next, FILE_CAPABILITIES) == 0)
            len = (ssize_t)rebase_capabilities(r, value, (size_t)len);
        if (lsetxattr(to, next, value, (size_t)len, 0) < 0)
            return -1;
    }
    return 0;
}

int replica_describe(const struct replica *r, int from_fd, int to_fd, const char *name,
                     const struct stat *st)
{
    /* The owner first, since changing it clears capabilities and setuid bits. */
    if (fchownat(to_fd, name, rebased(r, st->st_uid), rebased(r, st->st_gid), AT_SYMLINK_NOFOLLOW) <
            0 ||
        copy_attributes(r, from_fd, to_fd, name) < 0 ||
        (!S_ISLNK(st->st_mode) && fchmodat(to_fd, name, st->st_mode & ALLPERMS, 0) < 0))
        return -1;
    return utimensat(to_fd, name, (const struct timespec[]){st->st_atim, st->st_mtim},
                     AT_SYMLINK_NOFOLLOW);
}
