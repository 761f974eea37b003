#include "launcher/baseline.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "wire/baseline.h"
#include "wire/launcher.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static bool is_hex(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits && !text[digits];
}

static bool holds_contents(const char *name)
{
    size_t prefix = strlen(BASELINE_PACK_PREFIX);
    return strcmp(name, BASELINE_INDEX) == 0 || (strncmp(name, BASELINE_PACK_PREFIX, prefix) == 0 &&
                                                 is_hex(name + prefix, BASELINE_PACK_DIGITS));
}

int baseline_send_file(const struct home *home, struct slice request, int link_fd, struct err *e)
{
    char id[BASELINE_ID_DIGITS + 1], name[32];
    if (!msg_get_str(request, LF_HANDLE, id, sizeof id) || !is_hex(id, BASELINE_ID_DIGITS) ||
        !msg_get_str(request, LF_TARGET, name, sizeof name) || !holds_contents(name))
        return err_set(e, &ERR_INVALID, "the request names no contents of a baseline");
    AUTO_FD int parent_fd = dir_open(home->fd, BASELINES_PARENT);
    AUTO_FD int all_fd = parent_fd < 0 ? -1 : dir_open(parent_fd, BASELINES_NAME);
    AUTO_FD int dir_fd = all_fd < 0 ? -1 : dir_open(all_fd, id);
    int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK;
    AUTO_FD int fd = dir_fd < 0 ? -1 : openat(dir_fd, name, flags);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode)) {
        err_set(e, &ERR_NOT_FOUND, "HUTCH_HOME has no copy of the project as it was");
        return err_remedy(e, "Only `hutch --project` keeps one.");
    }
    AUTO_BUF struct buf m = {.max = KIB(1)};
    msg_put_u64(&m, LF_OP, 0);
    packet_send(link_fd, buf_slice(&m), &(struct packet_fds){{fd}, 1});
    return 0;
}
