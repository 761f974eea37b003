/* launcher.h: what the launcher and the keepers are asked, as msg.h messages in SOCK_SEQPACKET
 * packets. Any answer may be an error. Keepers outlive upgrades, so numbers are never reused.
 *
 * Starting. `hutch-launcher HOME` runs in the foreground and starts hutchd from its own directory;
 * when either ends, so does the other. With `hutch-launcher HOME --detach`, descriptor
 * LAUNCHER_READY_FD is a pipe on which it writes nothing or one error message, and which closes
 * when the API socket may be used; output then goes to HOME_LOG. It reads HUTCH_STORAGE,
 * HUTCH_IDLE, HUTCH_DOOR, HUTCH_RUNSC, HUTCH_QEMU, HUTCH_TEMPLATES and XDG_RUNTIME_DIR, and passes
 * on nothing else but ASAN_OPTIONS, UBSAN_OPTIONS and what cluster.h names. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum {
    LAUNCHER_READY_FD = 3,
    LAUNCHER_MAX_MESSAGE = 64 * 1024,
    LAUNCHER_MAX_COMMAND = 4 * 1024 * 1024, /* with its environment */
    LAUNCHER_MAX_VALUE = 16 * 1024,         /* what it prints */
    KEEPER_STIR_MS = 1000,
    LAUNCHER_MAX_GRANTS = 64, /* for one box */
    BOX_ID_SIZE = 13,
    SNAPSHOT_ID_SIZE = BOX_ID_SIZE, /* and of the same form */
    TREE_ID_SIZE = 65,              /* 64 hexadecimal digits: see image.h */
    GRANT_HANDLE_SIZE = 33,
    GRANT_TARGET_SIZE = 512,
};

/* What hutchd inherits. It starts in its state directory. In the foreground, DAEMON_LISTEN_FD takes
 * the place of LAUNCHER_READY_FD, and is as listen.h describes; the launcher must be given it. */
enum { DAEMON_LISTEN_FD = LAUNCHER_READY_FD, DAEMON_API_FD, DAEMON_LAUNCHER_FD, DAEMON_LOCK_FD };

enum launcher_op {
    /* From the owner's client, on HOME_LAUNCHER_SOCKET: [LIVE WRITABLE], the most that a box may do
     * with it, and a descriptor of a file or directory opened for reading. Answer: HANDLE, which
     * one box can cite while the connection stays open. */
    LAUNCHER_GRANT = 1,

    /* From hutchd. Each carries one descriptor, the link on which it is answered. */
    LAUNCHER_START,   /* a launch_spec. The new keeper sends READY, and keeps the link. */
    LAUNCHER_ADOPT,   /* BOX. Its keeper sends READY, and keeps the link. */
    LAUNCHER_DESTROY, /* BOX. Answered when nothing of it is left. */
    LAUNCHER_LIST,    /* Answers until the link closes: BOX, repeated, for all not destroyed. */

    /* Between hutchd and a keeper, on the link. It closes when the box has died. */
    KEEPER_READY,     /* ROOTLESS STORAGE PAUSED TO_DISK HAS_* [VERSION], and the two channels */
    KEEPER_RENEW,     /* DEADLINE */
    KEEPER_SAMPLE,    /* [THOROUGH]. Answered by USAGE with ASKED. */
    KEEPER_USAGE,     /* the usage fields that can be measured; also sent unasked, on a change */
    KEEPER_KILL_TREE, /* PID, in the box: of the guest or one of its children. No answer. */

    /* From hutchd, with a link as above. */
    /* The link is a stream socket, and becomes a new gate's GATE_LINK_FD. No answer. */
    LAUNCHER_GATE,
    /* Answer: a descriptor of HOME_MANIFEST, or none if there is no such file. */
    LAUNCHER_MANIFEST,

    /* From the owner's client, with a stream socket as the link. There it writes ARG...
     * [REVOKE_ARG...] ENV... LIFETIME, a host command that prints a secret and one that revokes a
     * secret given on its stdin, and shuts its side for writing. Answer: HANDLE, which one box can
     * cite while the link stays open. */
    LAUNCHER_COMMAND,
    /* From hutchd, with a link: BOX HANDLE. Runs the command; the first call binds the handle to
     * the box, which need not have started yet, and it then outlives client and launcher. Answer:
     * VALUE LIFETIME. Each value is revoked when its lifetime is over or, with or without a daemon,
     * when the box has ended. Any answer may have REVOKED: how many were, since the last answer.
     * With COPY_OF, another handle, that one's command is first copied to HANDLE, for a fork. With
     * PERSISTENT, it waits for the box's next keeper for as long as the box's directory is there.
     * With DEADLINE, the box has no keeper here: the handle lasts until it is retired, or until the
     * last such time that it was given; and a change in RUNS stands for a new keeper. */
    LAUNCHER_MINT,
    /* The same fields. Revokes what is outstanding and ends the handle, if it has not ended. An
     * error means that some value was not revoked. With PAUSED, the handle lives on. */
    LAUNCHER_RETIRE,

    /* From hutchd, with a link. */
    /* BOX SNAPSHOT [FLEETING WITH_MEMORY]. Keeps the writable layer of a box, living or dead, as it
     * is at one moment, with its image and its grants; durably, unless FLEETING. WITH_MEMORY needs
     * a living box in a sandbox. Answer: STORAGE USED_DISK [USED_MEMORY], the last on the disk. An
     * error leaves nothing behind, but if the link just closes, FORGET must follow. */
    LAUNCHER_SNAPSHOT,
    /* SNAPSHOT. Boxes that were made from it live on. One that does not exist is no failure. */
    LAUNCHER_FORGET,
    /* Answers until the link closes: SNAPSHOT, repeated, whole or not. */
    LAUNCHER_SNAPSHOTS,
    /* BOX PAUSED [TO_DISK]. Answered once every process has stopped, or may run again. TO_DISK, for
     * a box in a sandbox, paused or not, also writes its memory out and ends the sandbox. */
    LAUNCHER_PAUSE,
    /* JOB [BOX | SNAPSHOT]. The link is a stream socket, and becomes a new image helper's, as
     * image.h describes. No answer. */
    LAUNCHER_IMAGE_JOB,

    /* From a worker of the launcher's, on a keeper's socket: [WITH_MEMORY]. The box is frozen from
     * the answer until the connection closes. The answer carries its layer if that is in memory.
     * Its memory is then in BOX_SAVED, to be linked elsewhere. */
    KEEPER_HOLD,

    /* From hutchd, with a link: WALLS. An error says why this host cannot have them, and how to get
     * them. Otherwise VERSION, the sandbox's, and [NO_KVM], a nested error, if a microVM would
     * have to be emulated. It starts no box, and takes milliseconds. */
    LAUNCHER_PROBE,
    /* From a keeper, as its last words: why the sandbox of a running box has ended, as an error. */
    KEEPER_LOST,

    /* From hutchd, with a link: SNAPSHOT TREE ON_HOST. Makes a snapshot with memory of what an
     * IMAGE_IMPORT with that SNAPSHOT has left, if this host could resume it. Answer: as for
     * LAUNCHER_SNAPSHOT. After any failure of either, FORGET must follow. */
    LAUNCHER_ADMIT,

    /* From hutchd: [VALUE], the kubeconfig that the manifest names. The link becomes a new
     * hutch-cluster's CLUSTER_LINK_FD, as cluster.h describes. Only an error is answered. */
    LAUNCHER_CLUSTER,

    /* From hutchd, with a link: HANDLE, a baseline's id, and TARGET, the name of its index or of a
     * pack (baseline.h). Answer: a descriptor of that file. */
    LAUNCHER_BASELINE,

    /* From hutchd to a keeper, when it gives the guest work; but only once in KEEPER_STIR_MS. The
     * keeper of a box in which nothing runs stops measuring it until then. No answer. */
    KEEPER_STIR,
};

enum launcher_field {
    LF_OP = 1,
    LF_BOX,
    LF_HANDLE,
    LF_WRITABLE,
    LF_DEADLINE,
    LF_MILLICPUS,
    LF_MEMORY,
    LF_DISK,
    LF_PIDS,
    LF_DISK_IN_MEMORY,
    LF_CPUS_REQUIRED,
    LF_MEMORY_REQUIRED,
    LF_ROOT,
    LF_REVIVE,
    LF_GRANT, /* a nested message: HANDLE TARGET LIVE WRITABLE */
    LF_TARGET,
    LF_LIVE,
    LF_PID,
    LF_ARG,
    LF_REVOKE_ARG,
    LF_ENV,
    LF_LIFETIME, /* milliseconds */
    LF_VALUE,
    LF_REVOKED,
    LF_NESTING,
    LF_RUNS,

    LF_ROOTLESS = 32,
    LF_STORAGE, /* enum storage_kind */
    LF_HAS_CPU_CGROUP,
    LF_HAS_MEMORY_CGROUP,
    LF_HAS_PIDS_CGROUP,
    LF_HAS_WRITABLE_USR,
    LF_HAS_REDIRECT, /* as door.h describes */

    LF_THOROUGH = 48,
    LF_ASKED,
    LF_USED_MEMORY,
    LF_PEAK_MEMORY,
    LF_USED_CPU_MS,
    LF_USED_PIDS,
    LF_USED_DISK,
    LF_OOM_KILLS, /* these three count from the box's start */
    LF_PIDS_HITS,
    LF_DISK_HITS,

    LF_TREE = 64,
    LF_ON_HOST,
    LF_ORIGIN, /* enum launch_origin */
    LF_SNAPSHOT,
    LF_PERSISTENT,
    LF_PAUSED,
    LF_JOB, /* enum image_job */
    LF_SCRATCH,
    LF_HIDDEN,
    LF_FLEETING,
    LF_COPY_OF,

    LF_WALLS = 96, /* enum walls */
    LF_EMULATED,
    LF_WITH_MEMORY,
    LF_TO_DISK,
    LF_VERSION,
    LF_NO_KVM,
};

/* The last two are sandboxes: a kernel of the box's own, run by a warden inside the first. */
enum walls { WALLS_NAMESPACES, WALLS_GVISOR, WALLS_MICROVM };

enum storage_kind { STORAGE_POOL, STORAGE_IMAGE, STORAGE_DIRECTORY, STORAGE_MEMORY };

struct launch_grant {
    char handle[GRANT_HANDLE_SIZE];
    char target[GRANT_TARGET_SIZE];
    bool live; /* the host's own mount, rather than an overlay or a copy */
    bool writable;
};

struct launch_limits {
    uint64_t millicpus, memory, disk, pids;
    bool disk_in_memory;
    bool cpus_required, memory_required; /* asked for, so no substitute will do */
};

/* What lies beneath a box's writable layer. All zeros is the `host` image. */
struct launch_image {
    char tree[TREE_ID_SIZE]; /* or empty */
    bool on_host;            /* the tree holds only changes to the `host` image */
};

/* Where a box's writable layer comes from. For all but the first, the launcher takes the image from
 * its own record and not from the spec. */
enum launch_origin {
    ORIGIN_EMPTY,
    ORIGIN_SNAPSHOT, /* a copy of `snapshot`, with the spec's grants alone */
    ORIGIN_FORK,     /* the same, with the grants of the box that it was taken of instead */
    /* These two start a box again, with its own grants and a new keeper. If it still lives, its
     * processes are ended once all is ready; after an earlier failure they run on. */
    ORIGIN_OWN,
    ORIGIN_ROLLBACK, /* a copy of `snapshot` replaces its layer, in one step */
};

struct launch_spec {
    char id[BOX_ID_SIZE];
    int64_t deadline; /* wall clock, in milliseconds */
    struct launch_limits limits;
    bool root;
    bool nesting; /* its processes may make user, PID and network namespaces */
    bool revive;  /* start on the files of a box that has died, to fetch them */
    struct launch_image image;
    enum launch_origin origin;
    char snapshot[SNAPSHOT_ID_SIZE];
    bool persistent; /* its files must survive a reboot, and fsync must work */
    /* A microVM's layer is a disk, so its snapshots suit no other walls, nor theirs it. */
    enum walls walls;
    bool emulated;    /* a microVM without KVM */
    bool with_memory; /* it resumes the snapshot's processes, behind the same walls */
    size_t grant_count;
    struct launch_grant grants[LAUNCHER_MAX_GRANTS];
};

bool box_id_is_valid(const char *id);
bool tree_id_is_valid(const char *id);
const char *storage_kind_name(enum storage_kind kind);
/* Whether the box has run before, and so has files already. */
bool launch_spec_is_again(const struct launch_spec *spec);
bool launch_spec_writes_to_host(const struct launch_spec *spec);
/* The ranges and rules that a box must meet. The daemon asks first; the launcher asks again. */
int launch_spec_check(const struct launch_spec *spec, struct err *e);
void launch_spec_put(struct buf *m, const struct launch_spec *spec);
/* Reads and checks. */
int launch_spec_get(struct slice m, struct launch_spec *out, struct err *e);
