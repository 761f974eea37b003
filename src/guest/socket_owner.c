#include "guest/socket_owner.h"

#include "base/buf.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/mem.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A step is a line of a table, a process or a descriptor: a few microseconds. Even a short TCP
 * table is a walk through the kernel's whole hash. */
enum { STEPS_PER_SECOND = 20000, STEPS_TO_OPEN_TABLE = 100 };
enum column { LOCAL = 1, REMOTE, INODE = 9, COLUMN_COUNT };

static int64_t steps_left;

static void renew_allowance(void)
{
    static int64_t renewed_at;
    int64_t now = clock_steady_ms();
    if (renewed_at && now - renewed_at < SECONDS(1))
        return;
    renewed_at = now;
    steps_left = STEPS_PER_SECOND;
}

static bool spend(int64_t steps)
{
    steps_left -= steps;
    return steps_left >= 0;
}

/* 0 for another socket's row, and for a closed one's. */
static uint64_t inode_in_row(char *row, const char *local_end, const char *remote_end)
{
    const char *columns[COLUMN_COUNT];
    char *rest;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        if (!(columns[i] = strtok_r(i ? NULL : row, " ", &rest)))
            return 0;
    uint64_t inode = 0;
    if (slice_ends_with(slice_str(columns[LOCAL]), local_end) &&
        slice_ends_with(slice_str(columns[REMOTE]), remote_end))
        slice_to_u64(slice_str(columns[INODE]), &inode);
    return inode;
}

static uint64_t find_inode(const char *path, const struct socket_name *name)
{
    char local_end[8], remote_end[16] = "", row[256];
    snprintf(local_end, sizeof local_end, ":%04X", name->port);
    if (name->type == SOCK_STREAM)
        snprintf(remote_end, sizeof remote_end, "%08X:%04X", htonl(endpoint_address(&name->target)),
                 endpoint_port(&name->target));
    FILE *table = spend(STEPS_TO_OPEN_TABLE) ? fopen(path, "re") : NULL;
    if (!table)
        return 0;
    uint64_t inode = 0;
    while (!inode && spend(1) && fgets(row, sizeof row, table))
        inode = inode_in_row(row, local_end, remote_end);
    fclose(table);
    return inode;
}

static bool holds(pid_t pid, const char *socket_link)
{
    char path[32], link[48];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    AUTO_DIR DIR *descriptors = opendir(path);
    for (const char *fd; descriptors && spend(1) && (fd = dir_next(descriptors));) {
        ssize_t len = readlinkat(dirfd(descriptors), fd, link, sizeof link);
        if (len > 0 && slice_equals(slice_of(link, (size_t)len), socket_link))
            return true;
    }
    return false;
}

static uint64_t inode_of(const struct socket_name *name)
{
    renew_allowance();
    bool is_tcp = name->type == SOCK_STREAM;
    uint64_t inode = find_inode(is_tcp ? "/proc/net/tcp" : "/proc/net/udp", name);
    /* Java, for one, reaches IPv4 addresses from IPv6 sockets. */
    return inode ? inode : find_inode(is_tcp ? "/proc/net/tcp6" : "/proc/net/udp6", name);
}

bool socket_is_closed(const struct socket_name *name)
{
    return !inode_of(name) && steps_left >= 0;
}

pid_t socket_owner(const struct socket_name *name)
{
    uint64_t inode = inode_of(name);
    if (!inode)
        return 0;
    AUTO_FREE char *socket_link = mem_format("socket:[%" PRIu64 "]", inode);
    AUTO_DIR DIR *processes = opendir("/proc");
    for (const char *entry; processes && spend(1) && (entry = dir_next(processes));) {
        uint64_t pid;
        if (slice_to_u64(slice_str(entry), &pid) && pid > 1 && holds((pid_t)pid, socket_link))
            return (pid_t)pid;
    }
    return 0;
}
