/* checks.h: doctor's checklist, from local files and from what a real box reported. */
#pragma once

#include "json/json.h"

struct trial {
    json_t *daemon; /* NULL if none could be reached */
    json_t *tiers;  /* its list of them, or NULL */
    json_t *box;    /* NULL if none could be made */
    bool worked;    /* and it ran a command */
};

/* An array of {name, status, detail, fix}. status is ok, warn or fail; fix may be null. */
json_t *checks_make(const struct trial *trial);

/* For checks*.c. A check returns a finding, or NULL if it cannot tell. */
json_t *checks_finding(const char *status, const char *fix, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
/* Takes finding. */
void checks_add_row(json_t *list, const char *name, json_t *finding);
bool checks_has_program(const char *name);
json_t *checks_gvisor(const struct trial *trial);
json_t *checks_microvm(const struct trial *trial);
json_t *checks_microvm_kernel(const struct trial *trial);
bool checks_are_of_cluster(const struct trial *trial);
void checks_add_cluster(const struct trial *trial, json_t *list);
