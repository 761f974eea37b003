/* settings.h: what the host's HELLO said about this box. */
#pragma once

#include "guest/user.h"

#include <sys/resource.h>

struct settings {
    bool known;
    bool allow_root, is_restorable;
    /* In a microVM, what is not synced goes with its kernel, so hutch's own files are synced. */
    bool caches_files;
    uint64_t max_processes;
    uint64_t output_budget;
    rlim_t open_files; /* the soft limit that the guest was given, and that commands get */
    int niceness;      /* of commands */
    char *cwd;
    bool has_image_user, at_home;
    uid_t wanted_uid;       /* by the image */
    struct user user;       /* only its ids: for each request that names none */
    char user_warning[256]; /* why that is not whom the image asks for */
    struct buf hello;       /* for its GF_ENV fields */
};

const struct settings *settings(void);
/* Only the first call has an effect, and one with GF_ANEW. */
void settings_take(struct slice hello);
/* Takes from the front of `hello` the image's next GF_USER_ENV that suits this user. */
bool settings_next_variable_for(uid_t uid, struct slice *hello, struct slice *entry);
/* The box's working directory, made again if the workload has removed it. */
const char *settings_ensure_cwd(void);
