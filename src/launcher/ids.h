/* ids.h: host ids and user namespaces. Root gives each box 65536 ids from a range that neither
 * the usual subordinate ids nor systemd's containers use. */
#pragma once

#include "base/err.h"

#include <sys/stat.h>
#include <sys/types.h>

enum {
    IDS_PER_BOX = 65536,
    IDS_DAEMON = 0x70000000, /* the boxes' ranges follow, from IDS_PER_BOX further on */
    IDS_GATE = IDS_DAEMON + 1,
    IDS_CLUSTER = IDS_DAEMON + 2,
    IDS_END = 0x7ffe0000,
};

/* Which of the host's ids a box has. */
enum ids_mapping {
    IDS_RANGE,       /* root's boxes: a range of its own, and id-mapped mounts */
    IDS_SINGLE,      /* GUEST_UID is the caller, and there is no other */
    IDS_SUBORDINATE, /* GUEST_UID is the caller; any other N is the Nth of their subordinate ids */
};

/* Whether our user namespace has the whole range. */
bool ids_are_available(void);
/* Reserves a range across all installations for as long as this process lives: the one starting at
 * *first_id, or any if that is 0. */
int ids_reserve(uid_t *first_id, struct err *e);
/* The user namespace of the box with this range. Needs caps_survive_id_changes(). */
int ids_box_namespace(uid_t first_id, struct err *e);
/* For a helper. Every id is itself in it, yet its capabilities reach only the files that it can
 * see. `step` names this in an error. */
int ids_plain_namespace(const char *step, struct err *e);
/* A namespace for an id-mapped mount, in which the box's user owns what this file's owner does.
 * `with_root` also lets the box's root make files there. */
int ids_grant_namespace(uid_t first_id, const struct stat *st, bool with_root, struct err *e);
/* In a new user namespace: makes these outer ids the box's user. */
int ids_map_self(uid_t uid, gid_t gid, struct err *e);
/* Without root: a new user namespace with IDS_SUBORDINATE, or what the caller lacks for one. */
int ids_subordinate_namespace(struct err *e);
/* For `hutch-launcher --check-ids`: tries that, writes any error to stdout as a message, and
 * returns the exit status. */
int ids_check_subordinate(void);
/* Without root: moves this single-threaded process into a new user namespace, with IDS_SUBORDINATE
 * if that can be had and otherwise IDS_SINGLE. There it is GUEST_UID, and has every capability
 * until it executes a program; so it may read, chown and remove whatever a box has written. */
int ids_enter_own_namespace(enum ids_mapping *out, struct err *e);
/* Describes, from errno and this host's settings, why a step in a new namespace was refused. */
int ids_explain_refusal(struct err *e, const char *step);
