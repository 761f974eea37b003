/* pod.h: hutch-cluster and hutch-pod, the first process of a box's pod.
 *
 * hutch-pod does in a pod what a keeper does for a container. It has three runs, one for each of
 * the pod's containers:
 *
 *   --deliver          in our image: copies our programs to the runtime volume, and makes the pod's
 *                      key, whose public half is the container's termination message
 *   --prepare          in the box's image: makes the writable places, and the user's account
 *   --serve KEY DISK   in the box's image: takes the key out of its volume, and listens for the
 *                      owner of KEY. DISK is the limit on the places, in bytes.
 *
 * lanes.h carries the guest's two channels, and frames of frame.h for what follows. A request is an
 * OPEN whose lane is the operation, and its answer a CLOSE of the same stream, which may be an
 * error. Stream 0 is the pod's own: a REPLY there has usage that has changed, and a CLOSE has the
 * last usage and, unless the box's time was over, an error. Usage is as in launcher.h, whose fields
 * these continue. A pod's word is advice. Pods outlive upgrades, so numbers are never reused. */
#pragma once

#include "wire/guest.h"

enum {
    POD_PORT = 4817,
    POD_MAX_PROBES = 8,
    POD_MAX_ENVIRONMENT = 48 * 1024,
    POD_LONELY_MS = 60000, /* how long one without a box waits for a line */
};

#define POD_DELIVER_OPTION "--deliver"
#define POD_PREPARE_OPTION "--prepare"
#define POD_SERVE_OPTION "--serve"
#define POD_GUEST_OPTION "--in-pod" /* for the guest, which is the second process there */

/* Where our image has the program. The guest lies beside it. */
#define POD_IMAGE_PROGRAM "/usr/local/libexec/hutch/hutch-pod"

/* In the runtime volume, which the box can only read. */
#define POD_PROGRAM GUEST_RUNTIME_DIR "/pod"
#define POD_KEY_DIR GUEST_RUNTIME_DIR "/key"   /* a volume in memory */
#define POD_DISK_DIR GUEST_RUNTIME_DIR "/disk" /* for --prepare: the volume with the places */
/* The kubelet mounts a file of the node's for a termination message, which anyone may write, and
 * without limit. So the box's is in a directory that nobody may enter. */
#define POD_SEALED_DIR GUEST_RUNTIME_DIR "/sealed"
#define POD_SEALED_MESSAGE POD_SEALED_DIR "/message"
#define POD_ACCOUNTS "passwd" /* these two names there are also mounted in /etc */
#define POD_GROUPS "group"

#define POD_KEY_MESSAGE "/dev/termination-log"
#define POD_HOME "/home/user"

/* All that a box can write, apart from /dev/shm. Snapshots have a place's number. */
enum { POD_PLACE_COUNT = 6 };
static const struct pod_place {
    const char *path, *name; /* in the box, and in the volume */
    unsigned mode;
} POD_PLACES[POD_PLACE_COUNT] = {
    {GUEST_PROJECT_DIR, "workspace", 0755},
    {"/out", "out", 0755},
    {"/in", "in", 0755},
    {POD_HOME, "home", 0755},
    {"/tmp", "tmp", 01777},
    {"/var/tmp", "var-tmp", 01777},
};

enum pod_op {
    /* SLOT ADDRESS PORT PATIENCE, before there is a box. Answer: REACH. A slot's earlier probe is
     * never answered. */
    POD_PROBE = 1,
    /* BOX TIME_LEFT PIDS DISK_IN_MEMORY [WITH_FILES], once. With files, a snapshot's DATA and an
     * EOF follow. Answer: PAUSED GVISOR FILTERED ENV... [WORKDIR], and usage. */
    POD_START,
    /* BOX. Answer: the same. */
    POD_ADOPT,
    /* TIME_LEFT, in milliseconds, so that the node's clock does not matter. No answer. */
    POD_RENEW,
    /* Answer: usage. */
    POD_SAMPLE,
    /* PID, as for KEEPER_KILL_TREE. No answer. */
    POD_KILL_TREE,
    /* PAUSED. */
    POD_PAUSE,
    /* One at a time. DATA: a tar archive for each place in turn, whose number is the lane. The box
     * is still until the answer, or until CANCEL, after which there is none. */
    POD_SNAPSHOT,
    /* The pod ends. No answer. */
    POD_END,
};

enum pod_reach {
    POD_CONNECTED = 1,
    POD_REFUSED,
    POD_UNREACHABLE,
    POD_TIMED_OUT,
};

enum pod_field {
    PF_SLOT = 160,
    PF_ADDRESS,
    PF_PORT,
    PF_PATIENCE,
    PF_REACH, /* enum pod_reach */
    PF_TIME_LEFT,
    PF_WITH_FILES,
    PF_GVISOR,
    PF_FILTERED, /* our own seccomp filter is loaded, beside the runtime's */
    PF_WORKDIR,
};
