/* gather.h: the files that a Dockerfile's COPY names, as a stream for the guest's copy step. They
 * come from a build's context or from the root of a box, and nothing outside that root is read.
 *
 * The stream is a run of entries, each a four-byte length, a msg.h message, an eight-byte time of
 * change and SIZE bytes of content. It begins with GATHERED_SOURCES and ends with GATHERED_END.
 * Names are in order, so the same files give the same stream. Special files are left out. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum { GATHER_MAX_MESSAGE = 16 * 1024, GATHER_MAX_DEPTH = 256, GATHER_MAX_SOURCES = 100000 };

enum gather_field {
    GA_KIND = 1,
    GA_PATH, /* within the directory that was named */
    GA_LINK,
    GA_MODE,
    GA_UID,
    GA_GID,
    GA_SIZE,
    GA_COUNT,
};

enum gathered {
    GATHERED_END,
    GATHERED_SOURCES,    /* COUNT: how many files and directories were named */
    GATHERED_NAMED_FILE, /* PATH is its own name */
    GATHERED_NAMED_DIRECTORY,
    GATHERED_FILE,
    GATHERED_SYMLINK,
    GATHERED_HARD_LINK, /* LINK is an earlier PATH */
    GATHERED_DIRECTORY,
    GATHERED_DIRECTORY_END, /* after its contents, with the same fields */
};

enum gather_verdict {
    GATHER_TAKE,
    GATHER_LEAVE,
    GATHER_SEARCH, /* leave it, but if it is a directory then something within may be taken */
};

struct gather {
    int root_fd;
    const char *root_name; /* for errors */
    bool keeps_owners;     /* otherwise they are root */
    enum gather_verdict (*judge)(const void *rules, const char *path);
    const void *rules;
    /* `telling` is false for times, which should not make two streams count as different. */
    int (*write)(void *context, struct slice bytes, bool telling, struct err *e);
    void *context;
};

/* A pattern may match nothing, but a plain name must exist. Links in it are followed as if the root
 * were /, and those in a directory are kept. Returns how many sources there were. */
int gather_run(const struct gather *g, const char *const *patterns, size_t count, struct err *e);
