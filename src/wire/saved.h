/* saved.h: sandboxes on disk. Users keep these, so names and numbers here are never reused.
 *
 * HOME_KERNEL, which the owner's client writes and replaces in one step, is what microVMs boot:
 *   KERNEL_IMAGE     a bzImage, or an ELF with a PVH entry
 *   KERNEL_MODULES/  uncompressed, and loaded in the order of their names; it may be empty
 *   KERNEL_RELEASE   one line, as from `uname -r`
 *
 * A microVM's layer holds VM_DISK, a sparse ext4 image. In that, VM_UPPER is the upper directory of
 * one overlay for all of /, with trusted.overlay attributes, redirects, and the ids that the box
 * sees; VM_SCRATCH has those of its toolchains.
 *
 * A snapshot with memory also has HOME_MEMORIES/ID, a flat directory of regular files that never
 * change. SAVED_NOTE, a msg.h message, is written last, and lists the others. */
#pragma once

#define HOME_KERNEL "kernel"
#define KERNEL_IMAGE "image"
#define KERNEL_MODULES "modules"
#define KERNEL_RELEASE "release"

#define VM_DISK "disk"
#define VM_UPPER "upper"
#define VM_SCRATCH "scratch"

#define HOME_MEMORIES "memories"
#define SAVED_NOTE "note"
/* gVisor's files are whatever runsc wrote, and the guest: it saves no page of a mapped file, and
 * another build of hutch has other bytes at that path. */
#define SAVED_GUEST "guest"
/* A microVM's files. */
#define SAVED_DEVICES "devices"
#define SAVED_RAM "ram" /* sparse */
/* Its read-only squashfs disks, where it has them. The first three are the lower layers of /. */
#define SAVED_TREE "tree"
#define SAVED_SKELETON "skeleton"
#define SAVED_HOST "host" /* if this one is missing, this host's own is used if it is the same */
#define SAVED_INPUTS "inputs"

enum {
    SAVED_FORMAT = 1,
    SAVED_SHAPE = 1,
    SAVED_MAX_FILES = 16,
    SAVED_NAME_SIZE = 32, /* a-z, 0-9, '_' and, but not first, '.' */
    SAVED_MAX_GUEST = 12 * 1024 * 1024,
    SAVED_MAX_NOTE = 64 * 1024,
    /* The time of a file that was as the note says. Any other is checked again before it is used.
     */
    SAVED_MTIME = 1,
};

enum saved_field {
    SF_FORMAT = 1,
    SF_WALLS,
    SF_VERSION, /* of runsc or QEMU: only the same one can resume it */
    SF_EMULATED,
    SF_MEMORY, /* the limits that the sandbox was made for */
    SF_CPUS,
    SF_DISK,
    SF_ROOT,      /* its box had --root, so it may have root's processes */
    SF_ONE_ID,    /* gVisor's files all belonged to its user */
    SF_LIVE,      /* repeated: the target of each live mount */
    SF_PROCESSOR, /* under KVM, the host's, whose features the guest has seen */
    /* Repeated: a message {NAME SIZE [SUM]}. The read-only disks have a sum only if they were
     * imported, and the files of a fleeting snapshot have none. */
    SF_FILE,
    SF_NAME,
    SF_SIZE,
    SF_SUM,
    SF_SHAPE,     /* of a microVM's devices, which another version of hutch may lay out otherwise */
    SF_INPUT,     /* repeated: the target of each other grant */
    SF_REDIRECTS, /* as door.h describes */
};
