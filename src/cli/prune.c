#include "cli/prune.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/random.h"
#include "cli/api.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ONE_TIME_IN = 16 };

bool prune_is_due(void)
{
    uint8_t chance;
    random_bytes(&chance, sizeof chance);
    return chance % ONE_TIME_IN == 0;
}

void prune_forgotten(struct conn *conn, int dir_fd, int64_t age_ms)
{
    AUTO_DIR DIR *listing = dir_list(dir_fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        struct stat st;
        struct err e = {0};
        if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
            clock_wall_ms() - SECONDS(st.st_mtime) > age_ms &&
            api_box_do(conn, API_GET, name, "", &e) < 0 && e.kind == &ERR_NO_BOX)
            unlinkat(dir_fd, name, 0);
    }
}
