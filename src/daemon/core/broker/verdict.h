/* verdict.h: whether one call may go ahead, by the stops, the rules and a person; and its event. */
#pragma once

#include "daemon/core/approvals/approvals.h"

struct verdict {
    struct box *box;
    char *tool;
    json_t *arguments;
    json_t *unshown; /* owned: the values of a command's variables; or NULL */
    struct task *owner;
    struct listener stops_listener, box_listener;
    struct approval *approval;
    const char *decision; /* the event's word, as things stand */
    int64_t begun_at;     /* on the steady clock */
    bool is_recorded;
};

/* Takes arguments. Its owner is woken whenever verdict_check() may have changed. */
struct verdict *verdict_new(struct box *box, const char *tool, json_t *arguments,
                            struct task *owner);
/* Fails if the box has ended, or a stop or a rule is against the call. */
int verdict_check(const struct verdict *v, struct err *e);
/* A step: 1 once that has passed and, where a rule asks for one, a person has agreed. `kind` is as
 * in approvals.h. */
int verdict_await(struct verdict *v, const char *kind, struct err *e);
/* Adds the event. `failure` is ours, and not the tool's; it and `more`, which is taken, may be
 * NULL. */
void verdict_record(struct verdict *v, bool is_error, const struct err *failure, json_t *more);
/* Records it as cancelled, unless it has been recorded. Accepts NULL. */
void verdict_free(struct verdict *v);
