/* hutch-warden: the first process of a sandbox's jail. See wire/warden.h. */
#include "base/clock.h"
#include "base/log.h"
#include "base/packet.h"
#include "warden/driver.h"
#include "warden/gvisor_ids.h"
#include "warden/requests.h"
#include "wire/msg.h"
#include "wire/warden.h"

#include <poll.h>
#include <stdlib.h>

static int serve_one(struct sandbox *s, struct err *e)
{
    static struct buf request = {.max = WARDEN_MAX_MESSAGE};
    if (packet_receive(WARDEN_LINK_FD, &request, NULL) <= 0)
        return err_sys(e, "hear the keeper");
    AUTO_BUF struct buf answer = {.max = WARDEN_MAX_MESSAGE};
    msg_put_u64(&answer, WF_SERIAL, msg_get_u64(buf_slice(&request), WF_SERIAL, 0));
    if (requests_serve(s, buf_slice(&request), &answer, e) < 0)
        msg_put_err(&answer, e);
    if (packet_send(WARDEN_LINK_FD, buf_slice(&answer), NULL) < 0)
        return err_sys(e, "answer the keeper");
    return 0;
}

/* Returns only with the reason why there is no more to do. */
static void serve(struct sandbox *s, struct err *e)
{
    int64_t tick_at = 0;
    while (!requests_have_lost(s)) {
        bool ticks = requests_let_it_run() && s->driver->tick;
        if (ticks && clock_steady_ms() >= tick_at) {
            int64_t interval = s->driver->tick(s);
            tick_at = clock_steady_ms() + interval;
            continue;
        }
        int ready = sandbox_wait(s, WARDEN_LINK_FD, POLLIN, ticks ? tick_at : INT64_MAX, e);
        if (ready < 0 || (ready && serve_one(s, e) < 0))
            return;
        if (ready && requests_have_lost(s) && e->kind)
            return;
        e->kind = NULL;
    }
    if (s->outgrew_memory)
        err_set(e, &ERR_LIMIT, "%s has outgrown the box's memory limit", s->driver->name);
    else
        sandbox_fail(s, e, "%s has ended", s->driver->name);
}

int main(int argc, char **argv)
{
    if (argc > 0 && gvisor_ids_is_called(argv[0]))
        return gvisor_ids_main(argc, argv);
    struct sandbox sandbox;
    struct err e = {0};
    if (sandbox_init(&sandbox, &e) < 0)
        log_failure(&e);
    else
        serve(&sandbox, &e);
    AUTO_BUF struct buf last_words = {.max = WARDEN_MAX_MESSAGE};
    msg_put_err(&last_words, &e);
    packet_send(WARDEN_LINK_FD, buf_slice(&last_words), NULL);
    return EXIT_FAILURE;
}
