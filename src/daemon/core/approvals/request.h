/* request.h: the inside of an approval, for the files of this folder. */
#pragma once

#include "daemon/core/approvals/approvals.h"
#include "daemon/core/door/change.h"

enum { APPROVAL_ID_SIZE = 13, APPROVAL_TOKEN_SIZE = 49 };

/* What hutch itself does about a request. Each member may be left out. */
struct approval_effect {
    /* Fails if it may not be approved. Called before anyone is asked, and again at the answer. */
    int (*check)(const struct approval *approval, const json_t *manifest, struct err *e);
    /* It may start approval->change, whose outcome is then the request's. */
    int (*grant)(struct approval *approval, const json_t *manifest, struct err *e);
    bool is_single; /* it adds to what a box has, so no answer can cover its repeats */
    bool is_quiet;  /* its repeats have events of their own */
};

struct approval {
    TAILQ_ENTRY(approval) link; /* until it is over */
    enum { APPROVAL_NEW, APPROVAL_SCREENING, APPROVAL_WAITING, APPROVAL_OVER } phase;
    struct box *box;
    struct task *owner;
    const struct approval_effect *effect;
    json_t *record; /* the API's Approval */
    const json_t *arguments;
    json_t *digest; /* a string */
    struct listener box_listener;
    int64_t timeout, gives_up_at;    /* the second on the steady clock */
    char token[APPROVAL_TOKEN_SIZE]; /* which the webhook may answer with; empty without one */
    struct announcement *announcement;
    struct change *change;
    struct err failure;
};

TAILQ_HEAD(approval_list, approval);
extern struct approval_list open_approvals;

/* approval_ask(), for a request with an effect. */
struct approval *approval_begin(struct box *box, const char *kind, const char *subject,
                                json_t *arguments, const struct approval_effect *effect,
                                struct task *owner, struct err *e);
/* Fails once the box has begun to end. Its main command may ask while it is still starting. */
static inline int approval_check_box(const struct box *box, struct err *e)
{
    return box->reason ? box_check_alive(box, e) : 0;
}

/* Records how a request that waited has ended. `by` may be NULL. */
void approval_record_answer(json_t *record, const char *answer, const char *by,
                            int64_t holds_until);
/* Wakes its owner. `failure` is NULL if it is approved. */
void approval_finish(struct approval *approval, const struct err *failure);
/* The `network` of each ceiling that binds the box, as an array; {} for one that allows nothing. */
json_t *approval_network_ceilings(const struct box *box, const json_t *manifest);
