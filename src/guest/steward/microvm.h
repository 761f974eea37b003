/* microvm.h: the steward as a microVM's init.
 *
 * It shares its mount namespace with the box, whose root is VM_ROOT, so it can add inputs to a box
 * that is built already. Its working directory is a scratch file system, the stage. */
#pragma once

#include "guest/steward/sandbox.h"

#define VM_STAGE "/stage"
#define VM_ROOT "root"        /* on the stage, as is each disk, under its serial number */
#define VM_RUNTIME "/runtime" /* what the box sees at GUEST_RUNTIME_DIR */
#define VM_CGROUP "/sys/fs/cgroup/box"
#define VM_OVERLAY_OPTIONS "index=off,metacopy=off,redirect_dir=on"

/* From the start of init until the channels are open. */
int vm_boot(int channels[CHANNEL_COUNT], struct err *e);

/* Notes which device has which serial number, and lets go of them all: a machine that is saved now
 * can be resumed with other disks. */
int vm_disks_survey(struct err *e);
/* Mounts a read-only disk, as it is now. */
int vm_disks_mount(const char *serial, struct err *e);
int vm_disks_mount_own(const struct box *box, struct err *e);
/* The box's own disk, or -1 until it is mounted. */
int vm_disks_own(void);
/* While it is frozen, the disk is a clean file system with an empty journal. */
int vm_disks_freeze(bool frozen, struct err *e);
/* Opens, or closes again, the room that ext4 keeps back, so that a full box can still be built. */
void vm_disks_lend_room(bool lent);

int vm_tree_build(const struct box *box, struct err *e);
/* In the process that becomes the guest. */
int vm_tree_enter(const struct box *box, struct err *e);
/* Gives the files that tell one box from another, and the size of /dev/shm, their new values. */
int vm_tree_renew(const struct box *box, bool is_new, struct err *e);
/* Replaces the inputs with those of a WAKE. */
int vm_inputs_mount(struct slice request, struct err *e);
/* For a template: reads what most commands need, and waits until the guest is idle. */
void vm_warm_up(void);

int vm_cgroup_make(struct err *e);
int vm_cgroup_limit(const struct box *box, struct err *e);
int vm_cgroup_freeze(bool frozen, struct err *e);
void vm_cgroup_count_anew(void);
void vm_cgroup_sample(const struct box *box, struct buf *answer);
