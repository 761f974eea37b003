/* syscall_filter.h: the seccomp programs of every box, the guest included. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

struct syscall_filters {
    struct buf allow_list;
    struct buf refusals; /* exceptions to it, by argument */
    struct buf no_setuid;
};

int syscall_filters_build(struct syscall_filters *out, struct err *e);
/* Needs no_new_privs. A box that can write to the host may not leave a setuid file there. */
int syscall_filters_load(const struct syscall_filters *filters, bool writes_to_host, struct err *e);
/* Instead, for a box with `nesting`, which never writes to the host. It may make user, PID and
 * network namespaces and change its root, but configure no network. */
int syscall_filters_load_for_nesting(struct err *e);
/* For gVisor's jail instead: it may make namespaces and mounts, but only Unix sockets. */
int syscall_filters_load_for_runsc(const struct syscall_filters *filters, bool writes_to_host,
                                   struct err *e);
