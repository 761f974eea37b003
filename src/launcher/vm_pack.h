/* vm_pack.h: making a read-only disk with mksquashfs. It reads hostile trees, so it runs in
 * namespaces of its own, under a box's seccomp filters, with no network and no right on the host.
 * It sees its sources and the host's programs, all read-only, and can write to its output alone. */
#pragma once

#include "launcher/launch.h"

/* Where the sources are, in the packer's root; each is at its `place` beneath. */
#define PACK_SOURCES "source"

enum pack_kind {
    PACK_TREE,     /* one source, whole, with its owners, attributes and whiteouts */
    PACK_SKELETON, /* one source, whole, as root's and with one fixed time */
    PACK_HOST,     /* what everyone on the host may read, as root's */
    PACK_INPUTS,   /* what a box's user could read of the grants, as that user's */
};

struct pack_source {
    const char *path; /* from the home; or NULL, for the grant */
    const struct grant *grant;
    const char *place;   /* on the disk: empty, or beginning with a slash */
    struct slice hidden; /* LF_HIDDEN, repeated: paths within it to leave out */
};

struct pack {
    const struct host *host;
    enum pack_kind kind;
    const char *what; /* for errors */
    size_t count;
    struct pack_source sources[LAUNCHER_MAX_GRANTS];
};

/* A vm_maker, whose context is a struct pack. It uses up the mounts of root's grants. */
int vm_pack(const void *pack, int fd, struct err *e);

/* For the packer. Mounts the sources, and enters a root that has little else. */
int vm_pack_enter_root(const struct pack *pack, int *source_fds, struct err *e);
/* Walks a source, of which top_fd may be an O_PATH descriptor. Appends to `list`, unless that is
 * NULL, the patterns of what mksquashfs must leave out, and mixes the others' versions into
 * *version. */
int vm_pack_list(const struct pack *pack, const struct pack_source *source, int top_fd,
                 struct buf *list, uint64_t *version, struct err *e);
