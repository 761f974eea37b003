/* step_key.h: the name of a step in the cache, a SHA-256 of all that decides its outcome. */
#pragma once

#include "json/json.h"

/* Start one zeroed. */
struct step_key {
    void *state;
    char text[65];
};

#define AUTO_STEP_KEY __attribute__((cleanup(step_key_free)))

/* Starts afresh. libcrypto is loaded only now, so that other commands start without it. */
int step_key_begin(struct step_key *key, const json_t *description, struct err *e);
void step_key_add(struct step_key *key, struct slice bytes);
/* Sets `text`. */
int step_key_finish(struct step_key *key, struct err *e);
void step_key_free(struct step_key *key);
