/* canary.h: a port of ours that no box may be able to reach, and the proof that one could if
 * nothing stopped it. That proof is the control: a pod that runs no box's code, which the
 * NetworkPolicy lets through, and which must connect. Each isolation has its own, since each may
 * have nodes of its own. */
#pragma once

#include "cluster/pod.h"

struct control {
    bool is_proven;
    struct pod *pod;    /* while it tries */
    struct err failure; /* if it is neither proven nor trying */
    struct bell changed;
    struct address_text address; /* that was reached */
    int64_t took;                /* to reach it */
};

int canary_listen(struct err *e);
uint16_t canary_port(void);
/* How long an enforcer may take to apply the policy to a pod that has started. */
int64_t canary_grace_ms(void);
/* The control for pods of this shape. It tries anew unless it has been proven lately. */
struct control *canary_control(const json_t *shape);
/* Closes the port, and gives up the controls that are trying. */
void canary_close(void);
