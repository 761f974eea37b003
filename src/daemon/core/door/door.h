/* door.h: a box's way out, as the daemon keeps it.
 *
 * Each change to what the gate must know is a new version, which is stored before it is sent. The
 * door's own task tells the gate the latest, one request at a time, and tells each new gate again.
 * So whoever changes something waits until `in_force` has reached the version that they made. */
#pragma once

#include "daemon/core/door/gate.h"
#include "daemon/core/door/grants.h"

struct box;

struct door {
    struct grants grants;
    json_t *own_env; /* {NAME: true} for the variables that the box was made with */
    json_t *used;    /* as wire/gate.h has it */

    /* From door_open() until door_release(). */
    struct task task;
    struct listener gate_listener;
    int fd;
    uint64_t version, sent, in_force; /* 0 before the first */
    uint64_t store_version;           /* the last that a stored secret caused */
    struct err refusal;               /* what the gate could not do of that version */
    uint64_t generation;              /* of the gate that it was last attached to */
    uint64_t linked_through;          /* the gate by which another box is connected to it, or 0 */
    struct ticket ticket;
    bool fresh, misreported; /* the first: no gate has had this channel from us */
    bool is_restored;        /* so its guest may be in the middle of a frame all the same */
    bool unplugged, told_paused;
    bool told_shut;     /* for a stop: it was attached anew, with no grants */
    struct err cut_off; /* why it is attached to no gate, and will not be */
    enum { DOOR_UNUSED, DOOR_OPEN, DOOR_CLOSING, DOOR_CLOSED } state;
    int64_t patience_ends; /* for its last report */
    STAILQ_HEAD(, change) changes;
    LIST_HEAD(, lease_call) calls;
    json_t *retiring; /* sealed: [{name, command}], the host commands that it has done with */
    json_t *shells;   /* {SHELL: the env_version that its saved state has} */
    uint64_t env_version;
    uint16_t visited_port; /* by the last tunnel that got an event */
    int64_t visited_at;    /* on the steady clock */
};

/* As data, in door.c. */
json_t *door_record(const struct grants *grants, const json_t *own_env);
/* `record` is NULL for a box from before there was a door. */
void door_load(struct box *box, const json_t *record);
void door_free(struct door *door);
/* The API's `profile` and `network`. */
json_t *door_describe(const struct door *door);
/* Keeps these grants' sealed part, with the box's `retiring`, until the box ends. */
int door_seal(const struct box *box, const struct grants *grants, struct err *e);
int door_unseal(struct box *box, struct err *e);
void door_shred(const struct box *box);

/* Its life, in door_life.c. These take the machine's door channel, and wake the box's task. */
/* For a new box. It is attached by its first change. */
void door_open(struct box *box);
void door_adopt(struct box *box);
/* For a box that gets a new machine. Its connections are reset, and what was minted is dropped. */
void door_unplug(struct box *box);
/* It is attached again once the gate has let go of the old channel. */
void door_plug(struct box *box);
/* After either of those, for a restored guest: no gate hears of it until it has been greeted. */
void door_await_greeting(struct door *door);
/* After its machine has been paused or thawed. */
void door_follow_pause(struct box *box);
/* Cuts the network, fails the changes, and retires the host commands. Idempotent. */
void door_close(struct box *box);
/* Whether that is over, and the gate's last report is in. */
bool door_is_closed(const struct door *door);
void door_release(struct box *box);

/* What it has used, in spend.c. A family shares the counters of its caps, but not "total". */
/* Returns whether any rose. */
bool door_raise_used(struct door *door, json_t *reported, bool with_total);
/* Brings its counters up to those of its living family; and theirs up to its own. */
void door_pool_spend(struct box *box);
void door_leave_spend(struct box *box);

/* Makes a new version of the grants as they are now. */
uint64_t door_publish(struct door *door);
/* A step: 1 once that version or a later one is in force, or -1 if no gate will confirm it. `since`
 * is when the wait began, on the steady clock. */
int door_await(const struct door *door, uint64_t version, int64_t since, struct err *e);
void door_cut_off(struct box *box, const struct err *why);

/* Publishes anew each box that uses this entry of the store. */
void doors_follow_store(const char *name);
/* As door_await(), for all of those. doors_changed is rung when either may have changed. */
int doors_await_store(int64_t since, struct err *e);
extern struct bell doors_changed;
