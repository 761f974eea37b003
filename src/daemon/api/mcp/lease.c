#include "daemon/api/mcp/lease.h"

#include "daemon/core/access/tokens.h"

#include <stdlib.h>

struct lease {
    LIST_ENTRY(lease) link;
    const struct exchange *holder;
};

static LIST_HEAD(, lease) leases = LIST_HEAD_INITIALIZER(leases);
static struct bell lease_gone;

static void release_lease(void *work)
{
    struct lease *lease = work;
    LIST_REMOVE(lease, link);
    free(lease);
    bell_ring(&lease_gone);
}

int lease_hold(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        struct token token;
        if (box_check_alive(x->box, e) < 0 ||
            token_make(&x->caller, x->box->id, LEASE_PURPOSE, &token, e) < 0)
            return -1;
        struct lease *lease = exchange_begin_work(x, sizeof *lease, release_lease);
        lease->holder = x;
        LIST_INSERT_HEAD(&leases, lease, link);
        bell_listen(&x->box->changed, &x->listener, &x->peer->task);
        exchange_start_stream(x, MEDIA_LINES);
        exchange_write_line(x, json_pack("{s:s}", "token", token.text));
    }
    return x->box->phase == BOX_ENDED ? exchange_end_stream(x) : HANDLER_WAIT;
}

int lease_check(struct exchange *x, struct err *e)
{
    /* Nothing can be done to a box that has ended, and the tools will say why. */
    if (x->box->reason)
        return 0;
    bell_listen(&lease_gone, &x->listener, &x->peer->task);
    const struct lease *lease;
    LIST_FOREACH (lease, &leases, link)
        if (lease->holder->box == x->box && lease->holder->caller.key == x->caller.key)
            return 0;
    err_set(e, &ERR_BAD_TOKEN, "box %s is not being served", x->box->id);
    return err_remedy(e, "Run `hutch mcp --http --box %s` again.", x->box->id);
}
