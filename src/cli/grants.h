/* grants.h: --in, --mount and toolchains. The API takes no host path: we open each with the
 * caller's rights and hand the descriptor to the launcher, which gives us a handle to cite. */
#pragma once

#include "cli/args.h"
#include "wire/launcher.h"
#include "json/json.h"

struct grant {
    int fd;
    char *source; /* absolute, without links */
    struct launch_grant place;
    /* A toolchain's, and otherwise NULL: the paths within it that the box must lack, as keys. */
    json_t *hidden;
};

/* Start one zeroed. */
struct grants {
    size_t count;
    struct grant items[LAUNCHER_MAX_GRANTS];
};

int grants_open(const struct args *args, struct grants *out, struct err *e);
/* Adds a directory at its own path, where the box's writes stay in the box. */
struct grant *grants_add_toolchain(struct grants *grants, const char *path, struct err *e);
/* Adds one file, read-only. */
int grants_add_file(struct grants *grants, const char *path, const char *target, struct err *e);
/* The grant through which a box could read this file, or NULL. */
const struct grant *grants_showing(const struct grants *grants, const char *path);
/* The grant through which a box could change what this path leads to, or NULL. */
const struct grant *grants_steering(const struct grants *grants, const char *path);
/* Sets the request's `mounts`. Returns a descriptor: the handles last while it is open. */
int grants_register(const struct grants *grants, json_t *request, struct err *e);
/* Whether the launcher that gave the handles has gone, so that they must be asked for again. */
bool grants_have_lapsed(int handles_fd);
void grants_close(struct grants *grants);
