/* steward.h: a warden and the steward, on a sandbox's third channel.
 *
 * The steward is the sandbox's first process. It does in there what a keeper does for a container:
 * it builds the box, starts the guest in a PID namespace, measures, and kills. It is the guest's
 * program, run with STEWARD_OPTION. Its word is advice, as the guest's is.
 *
 * A request is one FRAME_OPEN whose lane is the operation, and its answer one FRAME_CLOSE of the
 * same stream, which may be an error. Stewards live on in snapshots, so numbers are never reused.
 */
#pragma once

#define STEWARD_OPTION "--steward"
#define STEWARD_MICROVM "microvm" /* its argument there */
#define STEWARD_GVISOR "gvisor"
#define STEWARD_GVISOR_ONE_ID "gvisor-one-id" /* where all that the gofer serves seems root's */

/* Both the steward and the warden look for this. It takes the holder and the path. */
#define STEWARD_GVISOR_DELETED                                                                     \
    "gVisor cannot save the box while %s holds %s, which has been deleted"
#define STEWARD_GVISOR_DELETED_REMEDY                                                              \
    "Try again when that has ended, keep such files in /dev/shm, or use --files-only."

/* A microVM's virtio-serial ports. Its disks have the names of saved.h as serial numbers. */
#define PORT_CONTROL "control"
#define PORT_DOOR "door"
#define PORT_STEWARD "steward"
/* In its initramfs, beside /init. */
#define INITRAMFS_MODULES "modules"

enum steward_op {
    STEWARD_PING = 1,
    /* NAME MEMORY PIDS FILTER... [HAS_TREE ON_HOST PACKAGES REVIVE REDIRECT DISK]. Builds the box
     * and starts the guest. Answer: REDIRECT. */
    STEWARD_SET_UP,
    /* [FOR_SAVING NO_EPOLL]. Writes out the box's files and, where it can, freezes its processes
     * until WAKE. With FOR_SAVING, an error says why saving the sandbox now would fail. */
    STEWARD_SETTLE,
    /* ENTROPY TIME [NAME MEMORY PIDS INPUT...]. With NAME, it is a new box, whose counts start from
     * nothing. Lets the processes run only after all of that. Answer: what SAMPLE gave for memory,
     * pids and disk at the last SETTLE. */
    STEWARD_WAKE,
    /* Answer: the usage fields of launcher.h that it can measure. */
    STEWARD_SAMPLE,
    /* PID, as for KEEPER_KILL_TREE. */
    STEWARD_KILL_TREE,
    /* The box is over its memory limit, and its kernel has no OOM killer: kills one process. */
    STEWARD_RELIEVE,
    /* BLOCKED. Sets or lifts a soft RLIMIT_FSIZE of 0, for a disk that the host polls. */
    STEWARD_BLOCK_WRITES,
};

enum steward_field {
    STF_NAME = 1,
    STF_MEMORY,
    STF_PIDS,
    STF_DISK,
    STF_FILTER, /* a seccomp program */
    STF_HAS_TREE,
    STF_ON_HOST,
    STF_PACKAGES, /* show the host's package database */
    STF_REVIVE,
    STF_REDIRECT,
    STF_FOR_SAVING,
    STF_ENTROPY,
    STF_TIME,  /* nanoseconds since 1970 */
    STF_INPUT, /* a message {TARGET SCRATCH}: that path of the inputs' disk is shown there */
    STF_TARGET,
    STF_SCRATCH,
    STF_PID,
    STF_BLOCKED,
    STF_NO_EPOLL, /* this gVisor cannot save a TCP socket that is in an epoll */
};
