/* grants.h: host files that the owner has offered for a box. They come straight from the owner's
 * client, as descriptors; the daemon only ever sees a handle, and cannot widen what it stands for.
 */
#pragma once

#include "launcher/host.h"

#include <sys/stat.h>

enum { GRANT_MAX_SAVED = LAUNCHER_MAX_MESSAGE + 8192 };

struct grant {
    char handle[GRANT_HANDLE_SIZE];
    int client_fd;
    bool live, writable;
    bool scratch;      /* the box may write, but only to its own layer */
    struct buf hidden; /* LF_HIDDEN, repeated: paths within a scratch grant that the box lacks */
    char *path;
    struct stat st;
    uint64_t birth; /* tells the file from a later one with its inode number */
    int mount_fd;   /* root's grants only: a detached mount of it */
    bool id_mapped;
};

/* Takes a LAUNCHER_GRANT of fd, and answers it unless it fails. */
int grants_offer(const struct host *host, int client_fd, struct slice request, int fd,
                 struct err *e);
/* For a client that has gone. */
void grants_withdraw(int client_fd);
/* Moves the grants that spec cites into out: all of them, or none. */
int grants_claim(const struct launch_spec *spec, struct grant *out, struct err *e);
/* Appends what grants_load() needs. out must take LAUNCHER_MAX_GRANTS * GRANT_MAX_SAVED bytes. */
void grants_save(const struct launch_spec *spec, const struct grant *grants, struct buf *out);
/* Replaces spec's grants with the saved ones, and fills out as grants_claim() does: all of them, or
 * none. Each must still be the very file that was granted. For the launcher's own namespace. */
int grants_load(const struct host *host, struct slice saved, struct launch_spec *spec,
                struct grant *out, struct err *e);
void grant_release(struct grant *grant);
/* A detached mount of the granted file, found by its path and checked to be the same one. */
int grant_clone_by_path(const struct grant *grant, bool with_submounts, struct err *e);
