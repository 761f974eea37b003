/* warden.h: a keeper and its warden, as msg.h messages in SOCK_SEQPACKET packets.
 *
 * The warden is PID 1 of the container that confines a sandbox, the jail. It runs runsc or QEMU,
 * and holds the inner ends of the box's channels, so those outlast a sandbox that is saved and
 * restored. Each request has OP and SERIAL, and its answer SERIAL and perhaps an error. If the
 * sandbox ends unasked, the warden sends an error with no SERIAL, ERR_LIMIT if that was for its
 * memory, and exits. The keeper trusts nothing of that. Both are of one version, so these numbers
 * may change. */
#pragma once

/* Beside GUEST_CONTROL_FD and GUEST_DOOR_FD. The last two are mounts that have no path. */
enum { WARDEN_LINK_FD = 5, WARDEN_SAVED_FD, WARDEN_PROC_FD };

enum { WARDEN_MAX_MESSAGE = 128 * 1024 };

/* In the jail, beside the host's programs. Only the last four are writable. */
#define JAIL_WARDEN "/warden"
#define JAIL_ORIGIN "/origin" /* the memory to resume, as in saved.h */
#define JAIL_SCRATCH "/tmp"
#define JAIL_BOX "/box"   /* for gVisor: the tree that a container would have as its root */
#define JAIL_LIVE "/live" /* and its live mounts once more, as 0, 1, ... in the order of LIVE */
#define JAIL_DISK "/disk" /* a microVM's */
/* Its read-only files: the disks of saved.h, of which any may be missing, and these two, which are
 * missing if it resumes. */
#define JAIL_VM "/vm"
#define JAIL_KERNEL JAIL_VM "/kernel"
#define JAIL_INITRAMFS JAIL_VM "/initramfs"

/* What gVisor may use of the host's, for a box with this limit: its kernel, and what a command can
 * take before the warden has had it killed. */
#define GVISOR_MOST_MEMORY(limit) ((limit) + (limit) / 4 + (UINT64_C(384) << 20))

enum warden_op {
    /* WALLS PROGRAM VERSION MEMORY CPUS PIDS [EMULATED DURABLE RESUMES LIVE...]. Answered when the
     * steward does. */
    WARDEN_START = 1,
    /* FOR_STEWARD, with the steward's answer as FROM_STEWARD. */
    WARDEN_SET_UP,
    /* Has the steward settle, as far as it will, and stops the sandbox. */
    WARDEN_STILL,
    /* [LEAVE], once still. Writes the sandbox into WARDEN_SAVED_FD, unless it is there already.
     * With LEAVE it then ends; it may in any case. Answer: LEAVE, if it has. */
    WARDEN_SAVE,
    /* [FOR_STEWARD]. Lets it run, after restoring it if need be, wakes the steward, and empties
     * WARDEN_SAVED_FD. */
    WARDEN_GO,
    /* PATIENCE [IF_BUSY]. FROM_STEWARD has the usage fields of launcher.h that are known. */
    WARDEN_SAMPLE,
    /* FOR_STEWARD. */
    WARDEN_KILL_TREE,
    WARDEN_BLOCK_WRITES,
};

enum warden_field {
    WF_OP = 1,
    WF_SERIAL,
    WF_WALLS,
    WF_PROGRAM,
    WF_VERSION,
    WF_MEMORY, /* a microVM's RAM; for gVisor, the box's limit */
    WF_CPUS,
    WF_EMULATED,
    WF_DURABLE,
    WF_RESUMES,
    WF_LEAVE,
    WF_PATIENCE,
    WF_FOR_STEWARD,
    WF_FROM_STEWARD,
    WF_PIDS,
    WF_IF_BUSY, /* the last figures will do for a sandbox that has slept since */
    WF_LIVE,    /* where in JAIL_BOX a live mount is */
};
