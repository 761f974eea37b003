#include "base/home_format.h"

#include "base/fd.h"

#include <endian.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define SQLITE_MAGIC "SQLite format 3"

int home_format_check(int format, struct err *e)
{
    if (format >= 0 && format <= HOME_FORMAT)
        return 0;
    err_set(e, &ERR_UNSUPPORTED,
            "the state in HUTCH_HOME is from a newer hutch (format %d; this one knows %d)", format,
            HOME_FORMAT);
    return err_remedy(e, "Use that newer hutch, or set HUTCH_HOME to another directory.");
}

int home_format_check_stored(const struct home *home, struct err *e)
{
    struct {
        char start[60];
        uint32_t user_version;
    } header;
    /* The daemon owns that directory, and could have put anything under the name. */
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    AUTO_FD int fd = openat(home->fd, "state/state.db", flags);
    if (fd < 0 || pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.start, SQLITE_MAGIC, sizeof SQLITE_MAGIC) != 0)
        return 0;
    return home_format_check((int)be32toh(header.user_version), e);
}
