/* dockerfile.h: a Dockerfile, read whole and checked before any of it runs. No I/O. */
#pragma once

#include "json/json.h"

enum {
    DOCKERFILE_MAX_SIZE = 1024 * 1024,
    DOCKERFILE_MAX_INSTRUCTIONS = 2000,
    DOCKERFILE_MAX_STAGES = 128,
};

enum verb { DO_FROM, DO_RUN, DO_COPY, DO_ENV, DO_ARG, DO_WORKDIR, DO_USER, DO_CMD, DO_ENTRYPOINT };
enum copy_flag { COPY_FROM, COPY_CHOWN, COPY_CHMOD, COPY_FLAG_COUNT };

struct instruction {
    enum verb verb;
    int line;
    char *text; /* as it was written, on one line */
    /* Strings. RUN, CMD, ENTRYPOINT: the program and its arguments. The others are not expanded
     * yet: FROM: the image and perhaps the stage's name. COPY: sources and destination. ENV, ARG:
     * each name and then its value, which for ARG may be null. WORKDIR, USER: one. */
    json_t *words;
    bool is_json;
    char *flags[COPY_FLAG_COUNT]; /* not expanded yet; NULL if not given */
};

/* Start one zeroed. */
struct dockerfile {
    const char *name; /* for errors; borrowed */
    char escape;
    size_t count;
    struct instruction *items; /* only ARG precedes the first FROM, and there is one */
};

int dockerfile_parse(const char *name, struct slice text, struct dockerfile *out, struct err *e);
/* Puts the file's name and a line's number before an error's cause. Always returns -1. */
int dockerfile_blame(const struct dockerfile *file, int line, struct err *e);
/* Accepts an octal mode. */
int dockerfile_check_mode(const char *mode, struct err *e);
void dockerfile_free(struct dockerfile *file);
