/* grants.h: host files that the owner has offered for a box. They come straight from the owner's
 * client, as descriptors; the daemon only ever sees a handle, and cannot widen what it stands for.
 */
#pragma once

#include "launcher/host.h"

#include <sys/stat.h>

struct grant {
    char handle[GRANT_HANDLE_SIZE];
    int client_fd;
    bool live, writable;
    char *path;
    struct stat st;
    int mount_fd; /* root's grants only: a detached mount of it */
    bool id_mapped;
};

/* Takes a LAUNCHER_GRANT of fd, and answers it unless it fails. */
int grants_offer(const struct host *host, int client_fd, struct slice request, int fd,
                 struct err *e);
/* For a client that has gone. */
void grants_withdraw(int client_fd);
/* Moves the grants that spec cites into out: all of them, or none. */
int grants_claim(const struct launch_spec *spec, struct grant *out, struct err *e);
void grant_release(struct grant *grant);
/* A detached mount of the granted file, found by its path and checked to be the same one. */
int grant_clone_by_path(const struct grant *grant, bool with_submounts, struct err *e);
