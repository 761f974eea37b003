/* memory.h: a saved sandbox as a directory of wire/saved.h, for a snapshot or a template. Its files
 * are hard links, so a box that resumes it neither copies it nor misses it when it is removed. */
#pragma once

#include "launcher/host.h"
#include "wire/saved_note.h"

#define BOX_NOTE "sandbox" /* in a box's directory: the note that its memory would have */

struct launch;

/* While the box is held: links what it has saved into the empty dir_fd, and lists that in `out`. */
int memory_gather(const struct host *host, int box_fd, int dir_fd, bool with_disks,
                  struct saved_note *out, struct err *e);
/* Afterwards: writes the note, which makes it whole. Only a durable one has checksums. */
int memory_seal(int dir_fd, struct saved_note *note, bool durably, struct err *e);
/* Lists one more file of dir_fd. Returns -1 and sets errno on failure. */
int memory_add(int dir_fd, const char *name, struct saved_note *note);
/* What its files take on the disk, apart from the read-only disks, which are shared. */
uint64_t memory_size(int dir_fd, const struct saved_note *note);

int memory_read_note(int dir_fd, const char *name, struct saved_note *out, struct err *e);
/* Whether the files are as the note says. Only those that have been touched since are read. */
int memory_verify(int dir_fd, const struct saved_note *note, struct err *e);
/* Links the files into the box's BOX_ORIGIN and BOX_VM_FILES. Returns -1 and sets errno. */
int memory_link(int dir_fd, const struct saved_note *note, int box_fd);

/* Opens HOME_MEMORIES/ID. Returns -1 and sets errno on failure. */
int memory_open(const struct host *host, const char *id, bool make);
/* One that does not exist is no failure. */
int memory_forget(const struct host *host, const char *id);
