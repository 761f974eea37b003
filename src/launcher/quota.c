#include "launcher/quota.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/pool.h"

#include <inttypes.h>
#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#define INHERITANCE "trusted.hutch.inherited"

int quota_set(int volume_fd, uint64_t bytes)
{
    AUTO_FD int top = dir_open(volume_fd, ".");
    struct btrfs_ioctl_qgroup_limit_args quota = {
        .lim = {.flags = BTRFS_QGROUP_LIMIT_MAX_RFER, .max_rfer = bytes},
    };
    return top < 0 ? -1 : ioctl(top, BTRFS_IOC_QGROUP_LIMIT, &quota);
}

int quota_open_counters(int volume_fd)
{
    AUTO_FD int top = dir_open(volume_fd, ".");
    AUTO_FD int all = top < 0 ? -1 : pool_open_counters(top);
    struct btrfs_ioctl_ino_lookup_args lookup = {.objectid = BTRFS_FIRST_FREE_OBJECTID};
    if (all < 0 || ioctl(top, BTRFS_IOC_INO_LOOKUP, &lookup) < 0)
        return -1;
    AUTO_FREE char *path = mem_format("qgroups/0_%" PRIu64, (uint64_t)lookup.treeid);
    return dir_open(all, path);
}

int quota_note_inheritance(int volume_fd, uint64_t bytes)
{
    AUTO_FD int top = dir_open(volume_fd, ".");
    return top < 0 ? -1 : fsetxattr(top, INHERITANCE, &bytes, sizeof bytes, 0);
}

int quota_start_afresh(int volume_fd, uint64_t limit, uint64_t *size)
{
    AUTO_FD int top = dir_open(volume_fd, ".");
    AUTO_FD int counters = quota_open_counters(volume_fd);
    uint64_t written = 0, inherited = 0;
    if (counters < 0 || file_read_u64(counters, "referenced", &written) < 0)
        return -1;
    fgetxattr(top, INHERITANCE, &inherited, sizeof inherited);
    *size = inherited + written;
    return quota_set(volume_fd, written + limit);
}

uint64_t quota_lend(int volume_fd, uint64_t room)
{
    AUTO_FD int counters = quota_open_counters(volume_fd);
    uint64_t quota = 0, taken = 0;
    static const char *const parts[] = {"referenced", "rsv_data", "rsv_meta_pertrans"};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        uint64_t part = 0;
        file_read_u64(counters, parts[i], &part);
        taken += part;
    }
    if (file_read_u64(counters, "max_referenced", &quota) < 0 || taken + room <= quota)
        return 0;
    return quota_set(volume_fd, taken + room) < 0 ? 0 : quota;
}
