/* pod.h: one of our pods, from the request that creates it until it is deleted. Any pod with this
 * installation's label that is not one of these is an orphan, and is deleted on sight. */
#pragma once

#include "cluster/line/line.h"
#include "cluster/reaper.h"
#include "cluster/reasons.h"
#include "wire/address.h"

enum pod_role { ROLE_BOX, ROLE_CONTROL };

struct pod {
    char name[POD_NAME_SIZE]; /* first, so that a name serves as a key */
    struct task *owner;       /* woken by each change, and by the line; it may be replaced */
    enum {
        POD_CREATING,
        POD_STARTING,
        POD_OPEN,   /* its line has been up, or for a pod that was found, can be dialled */
        POD_FAILED, /* `failure` says why, and its line has told the daemon */
    } state;
    struct err failure;
    struct line *line; /* or NULL */
    int64_t deadline;  /* steady time by which it must be open; it may be put off */
    bool was_over_quota;

    /* As the cluster last told. */
    enum health health;
    char node[254], runtime_class[254];
    struct address node_address;
};

/* Starts to follow the cluster. Every pod that is to live on must have been found by now. */
void pods_follow(void);
/* The API's Pod for a POD of wire/cluster.h, under a new name. */
json_t *pod_describe(const json_t *shape, enum pod_role role, struct err *e);
struct pod *pod_create(const json_t *shape, enum pod_role role, struct task *owner);
/* One that an earlier hutch-cluster made through that API server. It waits for the cluster for as
 * long as that takes. Any server may show it, but only that one can say that it is gone. */
struct pod *pod_find(const char *name, const char *server, struct task *owner);
/* Ends it and has it deleted. Accepts NULL. */
void pod_release(struct pod **pod);
