#include "launcher/writeback.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/files.h"
#include "launcher/serve.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* btrfs reserves about 256 KiB of metadata for each file that is still to be written. */
static const uint64_t MANY_FILES = MIB(64);
static const uint64_t MUCH_DATA = MIB(4);

static uint64_t counter(const struct pool *pool, const char *name)
{
    uint64_t value = 0;
    file_read_u64(pool->counters_fd, name, &value);
    return value;
}

static bool has_many_files(const struct pool *pool)
{
    return counter(pool, "allocation/metadata/bytes_may_use") >
           counter(pool, "allocation/global_rsv_reserved") + MANY_FILES;
}

/* A few large files are left alone while they grow, since waiting for the disk would slow a
 * program that rewrites them, and many are soon deleted. */
static bool has_data_at_rest(const struct pool *pool)
{
    static uint64_t before;
    uint64_t now = counter(pool, "allocation/data/bytes_may_use");
    static unsigned checks_unchanged;
    checks_unchanged = now == before ? checks_unchanged + 1 : 0;
    before = now;
    if (now < MUCH_DATA || checks_unchanged < 5)
        return false;
    checks_unchanged = 0;
    return true;
}

void writeback_check(const struct host *host)
{
    static pid_t worker;
    static int64_t next_check;
    const struct pool *pool = &host->pool;
    if (pool->fd < 0 || clock_steady_ms() < next_check || (worker > 0 && kill(worker, 0) == 0))
        return;
    next_check = clock_steady_ms() + WRITEBACK_CHECK_MS;
    pid_t launcher = getpid();
    worker = has_many_files(pool) || has_data_at_rest(pool) ? fork() : -1;
    if (worker != 0)
        return;
    files_die_with(launcher);
    prctl(PR_SET_NAME, "hutch-writeback", 0, 0, 0);
    serve_leave(host, &pool->counters_fd, 1);
    while (syncfs(pool->fd) == 0 && has_many_files(pool))
        continue;
    _exit(0);
}
