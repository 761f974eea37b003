/* settings.h: what the host's first HELLO said about this box. */
#pragma once

#include "guest/user.h"

#include <sys/resource.h>

struct settings {
    bool known;
    bool allow_root;
    uint64_t max_processes;
    uint64_t output_budget;
    rlim_t open_files; /* the soft limit that the guest was given, and that commands get */
    int niceness;      /* of commands */
    char *cwd;
    bool has_image_user;
    struct user user;       /* only its ids: for each request that names none */
    char user_warning[256]; /* why that is not whom the image asks for */
    struct buf hello;       /* for its GF_ENV fields */
};

const struct settings *settings(void);
/* Only the first call has an effect. */
void settings_take(struct slice hello);
/* The box's working directory, made again if the workload has removed it. */
const char *settings_ensure_cwd(void);
