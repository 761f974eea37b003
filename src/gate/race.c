#include "gate/race.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "gate/socket.h"

#include <errno.h>
#include <sys/socket.h>

enum { HEAD_START_MS = 250 };

struct runner {
    int fd;
    struct watch connected;
};

struct race {
    struct task task, *owner;
    struct address_list addresses;
    uint16_t port;
    struct runner runners[RESOLVE_MAX_ADDRESSES], *winner;
    size_t started, running;
    int64_t next_start_at;
    int errnum;
};

/* That a family has no route says least about why the host cannot be reached. */
static void note_failure(struct race *r, int errnum)
{
    if (!r->errnum || (errnum != ENETUNREACH && errnum != EAFNOSUPPORT && errnum != EADDRNOTAVAIL))
        r->errnum = errnum;
    r->next_start_at = 0;
}

static void judge(struct race *r, struct runner *runner)
{
    int errnum = 0;
    getsockopt(runner->fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof errnum});
    watch_drop(&runner->connected);
    r->running--;
    if (errnum == 0) {
        r->winner = runner;
        return;
    }
    fd_drop(&runner->fd);
    note_failure(r, errnum);
}

static void start_next(struct race *r)
{
    struct runner *runner = &r->runners[r->started];
    runner->fd = socket_dial(&r->addresses.items[r->started++], r->port);
    if (runner->fd < 0) {
        note_failure(r, errno);
        return;
    }
    r->running++;
    watch_init(&runner->connected, runner->fd, EV_WRITE, &r->task);
    watch_enable(&runner->connected, true);
    r->next_start_at = clock_steady_ms() + HEAD_START_MS;
}

static void race_step(void *context)
{
    struct race *r = context;
    for (size_t i = 0; i < r->started && !r->winner; i++)
        if (r->runners[i].connected.ready)
            judge(r, &r->runners[i]);
    int64_t now = clock_steady_ms();
    while (!r->winner && r->started < r->addresses.count && now >= r->next_start_at)
        start_next(r);
    if (r->winner || r->running == 0)
        task_wake(r->owner);
    else if (r->started < r->addresses.count)
        task_wake_in(&r->task, r->next_start_at - now);
}

struct race *race_start(const struct address_list *addresses, uint16_t port, struct task *owner)
{
    struct race *r = mem_zalloc(sizeof *r);
    *r = (struct race){.owner = owner, .addresses = *addresses, .port = port};
    task_init(&r->task, race_step, r);
    race_step(r);
    return r;
}

int race_result(struct race *r, int *fd, struct address *winner)
{
    if (!r->winner) {
        errno = r->errnum;
        return r->running ? 0 : -1;
    }
    *fd = fd_take(&r->winner->fd);
    *winner = r->addresses.items[r->winner - r->runners];
    return 1;
}

void race_free(struct race **race)
{
    struct race *r = *race;
    if (!r)
        return;
    for (size_t i = 0; i < r->started; i++) {
        watch_drop(&r->runners[i].connected);
        fd_drop(&r->runners[i].fd);
    }
    task_drop(&r->task);
    mem_drop(race);
}
