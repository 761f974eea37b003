#include "cli/agent/minder.h"

#include "base/clock.h"
#include "base/fd.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

enum { TURN_MS = 2000, SAVE_MS = 30000 };

static void *mind(void *minder)
{
    struct minder *m = minder;
    AUTO_CONN struct conn conn = CONN_INIT;
    int64_t saved_at = clock_steady_ms();
    while (poll(&(struct pollfd){.fd = m->stop_fd, .events = POLLIN}, 1, TURN_MS) <= 0) {
        login_follow(&conn, m->box, m->login);
        if (clock_steady_ms() - saved_at < SAVE_MS)
            continue;
        history_save(&conn, m->box, m->home, m->history, &(struct err){0});
        saved_at = clock_steady_ms();
    }
    return NULL;
}

int minder_start(struct minder *m, struct err *e)
{
    m->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (m->stop_fd >= 0 && (errno = pthread_create(&m->thread, NULL, mind, m)) == 0)
        return 0;
    fd_drop(&m->stop_fd);
    return err_sys(e, "cannot start a thread");
}

void minder_stop(struct minder *m)
{
    eventfd_write(m->stop_fd, 1);
    pthread_join(m->thread, NULL);
    fd_drop(&m->stop_fd);
}
