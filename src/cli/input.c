#include "cli/input.h"

#include "base/fd.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

int input_read(int fd, const char *name, struct buf *out, struct err *e)
{
    uint8_t chunk[4096];
    for (ssize_t n; (n = read(fd, chunk, sizeof chunk)) != 0;) {
        if (n < 0 && errno != EAGAIN && errno != EINTR)
            return err_file(e, "cannot read %s", name);
        if (n < 0) {
            poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        } else if (!buf_append(out, chunk, (size_t)n)) {
            err_set(e, &ERR_TOO_LARGE, "%s is larger than %s", name, units_size(out->max).text);
            return err_remedy(e, "Check that it is the right one, and keep it below that.");
        }
    }
    return 0;
}

int input_read_file(const char *path, struct buf *out, struct err *e)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? err_file(e, "cannot open %s", path) : input_read(fd, path, out, e);
}
