#include "daemon/api/preview/preview.h"

void relay_inward(struct exchange *x, struct tunnel *t)
{
    struct slice bytes;
    while (tunnel_has_room(t) && exchange_read_body(x, &bytes, &(struct err){0}) > 0)
        buf_append(&t->inward, bytes.ptr, bytes.len);
    t->inward_ends = exchange_input_is_over(x);
}

int relay_both_ways(struct exchange *x, struct tunnel *t, bool until_both, struct err *e)
{
    relay_inward(x, t);
    if (exchange_has_room(x)) {
        exchange_write(x, buf_slice(&t->outward));
        buf_consume(&t->outward, t->outward.len);
    }
    if (tunnel_step(t, e) < 0)
        return -1;
    if ((t->outward.len && exchange_has_room(x)) || (x->peer->in.len && tunnel_has_room(t)))
        exchange_wake_in(x, 0);
    if (!t->outward_ended || t->outward.len)
        return HANDLER_WAIT;
    x->peer->output_ends = true;
    bool is_over = t->is_deaf || t->box->reason || (t->inward_ends && !t->inward.len);
    return is_over || !until_both ? HANDLER_DONE : HANDLER_WAIT;
}
