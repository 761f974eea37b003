/* mint.h: a host command, and the values that it has made and that are still to be revoked.
 * It lasts as long as its process. Calls block while a command runs. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum { MINT_MAX_OUTSTANDING = 64 };

/* Start one zeroed. */
struct mint {
    char **argv, **revoke_argv, **environment;
    int64_t lifetime_ms;
    size_t count;
    struct minted {
        struct buf value;
        int64_t expiry; /* wall clock */
    } outstanding[MINT_MAX_OUTSTANDING];
    uint64_t revoked;   /* for the caller to read and reset */
    struct err failure; /* of the last revocation that failed */
};

/* From the description that follows LAUNCHER_COMMAND. */
int mint_init(struct mint *mint, struct slice description, struct err *e);
/* For a copy of the process: the values are the original's to revoke. */
void mint_disown(struct mint *mint);
/* Before the first value. */
void mint_name_box(struct mint *mint, const char *id);
/* A value that is outstanding already gets a new lifetime. */
int mint_make(struct mint *mint, struct buf *value, struct err *e);
/* INT64_MAX if nothing is outstanding. */
int64_t mint_next_expiry(const struct mint *mint);
/* Revokes the values that expire by then. Each is tried once, and a failure is logged. */
void mint_revoke(struct mint *mint, int64_t wall_ms);
/* Fails if any revocation has. */
int mint_check_revocations(const struct mint *mint, struct err *e);
