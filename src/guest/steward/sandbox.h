/* sandbox.h: what a steward does differently under gVisor and in a microVM. */
#pragma once

#include "base/buf.h"
#include "base/err.h"
#include "base/proctree.h"
#include "wire/launcher.h"

#include <sys/types.h>

enum { CHANNEL_CONTROL, CHANNEL_DOOR, CHANNEL_STEWARD, CHANNEL_COUNT };

/* From SET_UP. A WAKE can change the first three. */
struct box {
    char name[BOX_ID_SIZE];
    uint64_t memory, pids, disk;
    bool has_tree, on_host, packages, revive;
    bool redirects; /* asked for; `prepare` clears it if it cannot be had */
    pid_t guest;    /* 0 until the box is built */
};

struct sandbox {
    const char *kind;   /* the argument after STEWARD_OPTION */
    int namespaces;     /* CLONE_NEW* for the guest, beside CLONE_NEWPID */
    uint64_t more_caps; /* for the guest, beside BOX_ROOT_CAPS */
    bool without_caps;  /* not even those */
    /* Finds the channels. The steward's own /proc must stay mounted from then on. */
    int (*begin)(int channels[CHANNEL_COUNT], struct err *e);
    /* The steward's part of SET_UP. The host name is set already. */
    int (*prepare)(struct box *box, struct err *e);
    /* The rest, in the process that becomes the guest, before it gives up its rights. It ends with
     * the box's tree as its root. */
    int (*furnish)(const struct box *box, struct err *e);
    /* The next three are also asked of a sandbox whose box is not built. */
    int (*settle)(const struct box *box, struct slice request, struct err *e);
    /* The box, the host name and the processes' RLIMIT_NPROC are already as the request says. */
    int (*wake)(const struct box *box, struct slice request, struct err *e);
    void (*sample)(const struct box *box, struct buf *answer);
    /* May be NULL. The last thing that the steward does. */
    void (*end)(void);
    /* For a kernel whose /proc does not show the tree of processes, or else NULL. The first visits
     * the guest and all beneath it. */
    void (*visit)(proctree_visitor *visitor, void *context);
    void (*kill_tree)(uint64_t pid_in_box);
    void (*block_writes)(bool blocked); /* NULL where the disk is a device */
    /* NULL where the kernel has an OOM killer. */
    void (*relieve)(const struct box *box);
};

extern const struct sandbox sandbox_gvisor, sandbox_gvisor_one_id, sandbox_microvm;

/* Forks the guest, under the request's filters, and sets box->guest once it runs. */
int start_guest(const struct sandbox *sandbox, struct box *box, const int channels[CHANNEL_COUNT],
                struct slice request, struct err *e);
