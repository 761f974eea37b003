/* qemu.h: the parts of the microVM's driver.
 *
 * A machine that resumes maps its saved RAM privately, from a descriptor that cannot write. So all
 * that come from one file share its pages, and none can alter it. QEMU saves only the devices; the
 * warden takes the pages that have changed out of QEMU's memory itself. QEMU may have been taken
 * over by its guest, so it is given nothing that another box will read. */
#pragma once

#include "warden/sandbox.h"

/* QEMU's descriptors. */
enum {
    QEMU_RAM_FD, /* see redirect_opening_of_ram() */
    QEMU_CONTROL_FD = 3,
    QEMU_DOOR_FD,
    QEMU_STEWARD_FD,
    QEMU_MONITOR_FD,
    QEMU_CONSOLE_FD,
    QEMU_DEVICES_FD,
    QEMU_FD_COUNT,
};

enum qemu_ram {
    QEMU_RAM_FRESH,
    QEMU_RAM_BY_NAME, /* that of JAIL_ORIGIN */
    QEMU_RAM_BY_FD,
};

/* Stands in for a disk that the box does not have. */
#define QEMU_NO_DISK JAIL_SCRATCH "/empty"

/* Whether it can map a file privately without asking to write to it. */
bool qemu_opens_ram_read_only(const struct sandbox *s);
/* Appends the arguments, each with its NUL. */
int qemu_put_arguments(const struct sandbox *s, enum qemu_ram ram, struct buf *out, struct err *e);

/* Returns QEMU's end of a new monitor. */
int qemu_monitor_open(struct err *e);
void qemu_monitor_close(void);
/* `arguments` is a JSON object. */
int qemu_monitor_ask(struct sandbox *s, const char *command, const char *arguments, struct err *e);
/* Whether the machine has stopped since it was last let run. Never waits. */
bool qemu_monitor_saw_stop(void);

/* Copies `size` bytes into an empty file, leaving holes as holes. Sets errno. */
int qemu_ram_copy(int from_fd, int to_fd, uint64_t size);
/* Writes a still machine's RAM into an empty file. base_fd is what it resumed from, or -1. */
int qemu_ram_write(struct sandbox *s, int base_fd, int to_fd, struct err *e);
