/* ceiling.h: holds a revision's rules and secrets to the manifest's ceiling. */
#pragma once

#include "json/json.h"

#define CEILING_REFUSAL "the manifest's ceiling does not allow "

/* NULL if there is none. One that is empty or null exists, and allows nothing. */
const json_t *ceiling_of(const json_t *manifest);
/* A principal's own, likewise. */
const json_t *ceiling_of_principal(const json_t *manifest, const char *principal);
/* `what` was asked for; `fix` starts a sentence. Always returns -1. */
int ceiling_refuse(const char *what, const char *fix, struct err *e);
/* Refuses what passes the ceiling, and gives the revision the ceiling's caps and `ask` hosts. */
int ceiling_apply(const json_t *manifest, json_t *revision, struct err *e);
/* Two parts of that. */
int ceiling_apply_secrets(const json_t *ceiling, const json_t *revision, struct err *e);
int ceiling_apply_network(const json_t *network, json_t *revision, struct err *e);
