#include "launcher/quota.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/pool.h"

#include <inttypes.h>
#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#define INHERITANCE "trusted.hutch.inherited"

enum { MOST_SWEPT = 20000 }; /* at a time, since a start waits for it */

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

/* Also one that is still being deleted, and in case of doubt. */
static bool volume_exists(int pool_fd, uint64_t id)
{
    struct btrfs_ioctl_search_args search = {
        .key = {.tree_id = BTRFS_ROOT_TREE_OBJECTID,
                .min_objectid = id,
                .max_objectid = id,
                .min_type = BTRFS_ROOT_ITEM_KEY,
                .max_type = BTRFS_ROOT_ITEM_KEY,
                .max_offset = UINT64_MAX,
                .max_transid = UINT64_MAX,
                .nr_items = 1},
    };
    return ioctl(pool_fd, BTRFS_IOC_TREE_SEARCH, &search) < 0 || search.key.nr_items > 0;
}

static bool is_spent(int pool_fd, int quotas_fd, uint64_t id)
{
    AUTO_FREE char *path = mem_format("0_%" PRIu64 "/referenced", id);
    uint64_t charged;
    return !volume_exists(pool_fd, id) && file_read_u64(quotas_fd, path, &charged) == 0 &&
           charged == 0;
}

static int commit(int pool_fd)
{
    uint64_t transaction = 0;
    return ioctl(pool_fd, BTRFS_IOC_START_SYNC, &transaction) < 0
               ? -1
               : ioctl(pool_fd, BTRFS_IOC_WAIT_SYNC, &transaction);
}

void quota_sweep(int pool_fd)
{
    AUTO_FD int all = pool_open_counters(pool_fd);
    AUTO_FD int quotas = all < 0 ? -1 : dir_open(all, "qgroups");
    AUTO_DIR DIR *listing = quotas < 0 ? NULL : dir_list(quotas);
    AUTO_BUF struct buf spent = {.max = MOST_SWEPT * sizeof(uint64_t)};
    uint64_t id;
    for (const char *name; listing && !spent.overflowed && (name = dir_next(listing));) {
        struct slice number = slice_str(name);
        if (slice_skip(&number, "0_") && slice_to_u64(number, &id) && is_spent(pool_fd, quotas, id))
            buf_append(&spent, &id, sizeof id);
    }
    /* A new volume has its quota a moment before it exists, and a commit waits for that. */
    if (!spent.len || commit(pool_fd) < 0)
        return;
    for (size_t at = 0; at < spent.len; at += sizeof id) {
        memcpy(&id, spent.data + at, sizeof id);
        if (is_spent(pool_fd, quotas, id))
            ioctl(pool_fd, BTRFS_IOC_QGROUP_CREATE,
                  &(struct btrfs_ioctl_qgroup_create_args){.create = false, .qgroupid = id});
    }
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
