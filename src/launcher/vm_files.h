/* vm_files.h: the files that a microVM is made of. These calls block. They are for a keeper that is
 * not yet confined, with the home as its working directory; under IDS_SUBORDINATE it has not yet
 * entered that namespace.
 *
 * What is shared between boxes is made once, kept in HOME_VM_FILES under a key that does not depend
 * on the home's path, and hard-linked into the box's BOX_VM_FILES, which `dir_fd` is. Each such
 * file has mode 0444 and never changes. Where a call takes `key`, it appends what identifies them.
 */
#pragma once

#include "launcher/launch.h"

#define HOME_VM_FILES "vm"
#define BOX_VM_FILES "vm"
#define VM_KERNEL "kernel"
#define VM_INITRAMFS "initramfs"

/* Links VM_KERNEL, from HOME_KERNEL, and VM_INITRAMFS, which has the steward and the modules. */
int vm_boot_link(const struct launch *launch, int dir_fd, struct buf *key, struct err *e);
/* Links those of SAVED_TREE, SAVED_SKELETON and SAVED_HOST that the launch's image has. SAVED_HOST
 * holds `programs`, a root with only IMAGE_HOST_DIRS, and `packages`, one with only the package
 * database. */
int vm_roots_link(const struct launch *launch, int dir_fd, struct buf *key, struct err *e);
/* Links SAVED_HOST alone. */
int vm_host_link(const struct launch *launch, int dir_fd, struct err *e);
/* Unless the launch has no grants, packs them into SAVED_INPUTS, each at its target and as a
 * container would see it, and appends an STF_INPUT for each. */
int vm_inputs_pack(const struct launch *launch, int dir_fd, struct buf *for_steward, struct err *e);
/* Makes an empty VM_DISK of that size in a directory. */
int vm_disk_make(int dir_fd, uint64_t size, struct err *e);
/* Removes the shared files that nothing links to and that no new box would use. */
void vm_files_tidy(const struct host *host);
