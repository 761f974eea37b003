#include "gate/admit.h"

#include "base/mem.h"
#include "gate/channel.h"
#include "gate/conn.h"
#include "gate/meter.h"
#include "gate/report.h"
#include "policy/approvals/asked.h"
#include "wire/msg.h"

#include <stdio.h>
#include <string.h>

void box_note_redirect(struct box *box, const struct host_name *host, uint16_t port)
{
    if (!box->redirects)
        box->redirects = mem_zalloc(BOX_REDIRECTS_KEPT * sizeof *box->redirects);
    memmove(box->redirects + 1, box->redirects, (BOX_REDIRECTS_KEPT - 1) * sizeof *box->redirects);
    box->redirects[0] = (struct redirect){*host, port};
}

static uint16_t port_of_redirect(const struct box *box, const struct host_name *host)
{
    for (size_t i = 0; box->redirects && i < BOX_REDIRECTS_KEPT; i++)
        if (host_equals(&box->redirects[i].host, host))
            return box->redirects[i].port;
    return 0;
}

/* Leaves the denial that a box with no grants at all would get. */
static bool read_host(struct slice fields, struct host_name *host, struct denial *denial)
{
    struct slice name = msg_get(fields, DF_HOST);
    if (host_parse(name, host, &(struct err){0}) == 0) {
        denial->reason = DENIAL_NO_RULE;
        denial->host = *host;
        return true;
    }
    denial->reason = DENIAL_BAD_NAME;
    memcpy(denial->detail, name.ptr, min_u64(name.len, sizeof denial->detail - 1));
    return false;
}

static void look_up(struct box *box, struct slice fields, struct buf *answer)
{
    struct host_name host;
    struct denial denial = {0};
    uint16_t ports[POLICY_MAX_PORTS];
    bool is_name = read_host(fields, &host, &denial);
    /* A host under `ask` gets its synthetic address at once: a resolver would not wait. */
    size_t count = is_name && box->policy ? asked_lookup(box->policy, &host, ports, &denial) : 0;
    for (size_t i = 0; i < count; i++)
        msg_put_u64(answer, DF_PORT, ports[i]);
    if (count)
        return;
    if (is_name)
        denial.port = port_of_redirect(box, &host);
    report_denial(box, &denial, answer);
}

static bool has_room(struct box *box, const struct route_grant *route, struct denial *denial)
{
    snprintf(denial->rule, sizeof denial->rule, "%s", route->rule ? route->rule : "");
    if (box->conn_count < DOOR_MAX_CONNECTIONS)
        return meter_admits(box, route, denial);
    denial->reason = DENIAL_LIMIT;
    snprintf(denial->detail, sizeof denial->detail, "the box has %d connections open",
             DOOR_MAX_CONNECTIONS);
    return false;
}

static bool connect_to(struct box *box, struct frame open, uint16_t port, struct buf *refusal)
{
    struct host_name host;
    struct route_grant route;
    struct denial denial = {.port = port};
    bool can_be_judged = read_host(open.payload, &host, &denial) && box->policy;
    bool is_allowed = can_be_judged && policy_connect(box->policy, &host, port, &route, &denial);
    if (is_allowed || (can_be_judged && asked_connect(box->policy, &host, port, &route, &denial))) {
        denial = (struct denial){.host = host, .port = port};
        if (has_room(box, &route, &denial)) {
            conn_start(box, open.stream, &host, port, &route, !is_allowed);
            return true;
        }
    }
    msg_put_u64(refusal, DF_RESET, 1);
    report_denial(box, &denial, refusal);
    return false;
}

const char *admit(struct box *box, struct frame open)
{
    AUTO_BUF struct buf answer = {.max = 2 * DOOR_MAX_DENIAL};
    uint64_t port = msg_get_u64(open.payload, DF_PORT, UINT64_MAX);
    if (open.lane == DOOR_LOOKUP)
        look_up(box, open.payload, &answer);
    else if (open.lane != DOOR_CONNECT || port > UINT16_MAX)
        return "the guest asked for what the door does not offer";
    else if (connect_to(box, open, (uint16_t)port, &answer))
        return NULL;
    channel_answer(box->channel, open.stream, buf_slice(&answer));
    return NULL;
}
