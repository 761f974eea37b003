#include "launcher/minters.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/packet.h"
#include "base/random.h"
#include "launcher/minter.h"
#include "launcher/serve.h"
#include "wire/msg.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int minters_start(const struct host *host, int link_fd, struct err *e)
{
    char handle[GRANT_HANDLE_SIZE];
    random_hex(handle, sizeof handle);
    AUTO_FD int dir_fd = dir_make_path(host->home.fd, HOME_MINTERS, 0700);
    AUTO_FD int listen_fd = dir_fd < 0 ? -1 : socket_listen(dir_fd, handle, SOCK_SEQPACKET);
    pid_t minter = listen_fd < 0 ? -1 : fork();
    if (minter == 0) {
        serve_leave(host, (const int[]){listen_fd, link_fd}, 2);
        minter_run(host, handle, listen_fd, link_fd);
    }
    return minter < 0 ? err_sys(e, "start a process for the host command") : 0;
}

static int connect_or_remove(int dir_fd, const char *handle)
{
    int fd = socket_connect(dir_fd, handle, SOCK_SEQPACKET | SOCK_NONBLOCK);
    if (fd < 0 && errno == ECONNREFUSED)
        unlinkat(dir_fd, handle, 0);
    return fd;
}

static bool get_handle(struct slice request, uint8_t tag, char handle[GRANT_HANDLE_SIZE])
{
    return msg_get_str(request, tag, handle, GRANT_HANDLE_SIZE) &&
           strspn(handle, "0123456789abcdef") == GRANT_HANDLE_SIZE - 1;
}

int minters_forward(const struct host *host, struct slice request, int link_fd, struct err *e)
{
    char handle[GRANT_HANDLE_SIZE];
    bool is_handle = get_handle(request, LF_HANDLE, handle) &&
                     (!msg_has(request, LF_COPY_OF) || get_handle(request, LF_COPY_OF, handle));
    AUTO_FD int dir_fd = is_handle ? dir_open(host->home.fd, HOME_MINTERS) : -1;
    AUTO_FD int minter = dir_fd < 0 ? -1 : connect_or_remove(dir_fd, handle);
    if (minter >= 0 && packet_send(minter, request, &(struct packet_fds){{link_fd}, 1}) == 0)
        return 0;
    if (msg_get_u64(request, LF_OP, 0) == LAUNCHER_RETIRE) {
        serve_answer(link_fd, NULL);
        return 0;
    }
    err_set(e, &ERR_FORBIDDEN, "the handle stands for no host command");
    return err_remedy(e, "Offer the command on " HOME_LAUNCHER_SOCKET ", once for each box; "
                         "`hutch create --policy FILE` does this for you.");
}

void minters_sweep(const struct host *host)
{
    AUTO_FD int dir_fd = dir_open(host->home.fd, HOME_MINTERS);
    AUTO_DIR DIR *sockets = dir_fd < 0 ? NULL : dir_list(dir_fd);
    for (const char *name; sockets && (name = dir_next(sockets));)
        fd_drop(&(int){connect_or_remove(dir_fd, name)});
}
