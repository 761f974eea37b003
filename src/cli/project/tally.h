/* tally.h: any number of paths in one short line. */
#pragma once

#include <stddef.h>

enum { TALLY_NAMED = 4, TALLY_NAME_SIZE = 160 };

/* Start one zeroed. */
struct tally {
    size_t count;
    char names[TALLY_NAMED][TALLY_NAME_SIZE]; /* the shallowest, which a person knows best */
};

struct tally_text {
    char text[TALLY_NAMED * (TALLY_NAME_SIZE + 2) + 40];
};

void tally_add(struct tally *t, const char *path);
/* Such as ".env, id_rsa and 3 more". */
struct tally_text tally_text(const struct tally *t);
