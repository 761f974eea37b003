/* box.h: what the gate knows of one box. A box is known by its channel alone. */
#pragma once

#include "loop/loop.h"
#include "policy/decide.h"

enum { BOX_REDIRECTS_KEPT = 8 };

struct box {
    const char *id, *name, *session, *workflow, *principal; /* the name may be NULL */
    /* Replaced by an update, between steps: keep nothing that borrows from these. */
    struct policy *policy;
    const char *revision;
    const json_t *secrets, *upstream; /* as in wire/gate.h */
    uint64_t updates;                 /* how often that has happened */
    uint64_t bytes_up, bytes_down;

    /* The rest is not for protocols. */
    struct channel *channel;
    struct reporter *reporter;
    struct meters *meters; /* shared with its forks */
    struct pool **pools;   /* the budgets that cap its bytes */
    size_t pool_count;
    LIST_HEAD(, conn) conns;
    size_t conn_count;
    bool has_links;
    int64_t bodies_read_until; /* steady clock: when its share of reading catches up */
    struct task *awaits_conns; /* woken when one ends; may be NULL */
    struct redirect {
        struct host_name host;
        uint16_t port;
    } * redirects; /* the last BOX_REDIRECTS_KEPT, latest first; NULL before the first */
};

/* Records an event, and takes data. A flood is counted instead. */
void box_report(struct box *box, const char *type, json_t *data);
/* A response sent the box there, so a denied look-up of that name can tell the port. */
void box_note_redirect(struct box *box, const struct host_name *host, uint16_t port);
/* [{key, upload: {limit, used}, download: {limit, used}}] for the caps in force. */
json_t *box_describe_caps(const struct box *box);
