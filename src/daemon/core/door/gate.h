/* gate.h: the daemon's end of wire/gate.h. There is one gate at a time; one that dies or falls
 * silent is replaced. The launcher kills the old before it starts the new, so an answer from a gate
 * also proves that none before it is at work. */
#pragma once

#include "loop/loop.h"
#include "json/json.h"

/* A request's answer. Start one zeroed; its owner is woken when it is no longer waiting. */
struct ticket {
    enum {
        TICKET_UNUSED,
        TICKET_WAITING,
        TICKET_DONE,   /* with a `failure` if a port that is to be forwarded is taken */
        TICKET_FAILED, /* `failure` says why */
        TICKET_LOST,   /* with its gate */
    } state;
    struct err failure;

    LIST_ENTRY(ticket) link;
    struct task *owner;
    int64_t number, given_at;
};

/* Rung when a gate has been asked for, has become ready, or has gone. */
extern struct bell gate_changed;

struct box;
/* Is given each connection of a box to the door's service, and takes fd. */
typedef void gate_service(struct box *box, int fd);

void gate_start(void);
/* Until this is called, such connections are closed. */
void gate_serve_with(gate_service *service);
/* No box may reach this port of this machine from now on, since we listen there. */
void gate_shun_port(uint16_t port);
/* Different for each gate, and 0 between two. A gate may be sent to before it is ready. */
uint64_t gate_generation(void);
/* Whether the first gate is on its way, and worth waiting for. */
bool gate_is_expected(void);
/* NULL and 0 while no gate is ready. */
const char *gate_confinement(void);
int64_t gate_pid(void);
/* Fails when gates cannot be started. */
int gate_check(struct err *e);

/* Takes message; fd may be -1. Between two gates, the ticket is lost at once. */
void gate_send(json_t *message, int fd, struct ticket *ticket, struct task *owner);
/* Gives this gate the authority, unless it has it. */
int gate_send_keys(struct err *e);
/* Takes in what the gate has already sent. */
void gate_listen(void);
/* Makes it unused, whatever its state. */
void ticket_drop(struct ticket *ticket);
