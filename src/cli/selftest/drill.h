/* drill.h: what the parts of `hutch selftest` share. A probe makes an attempt where a guard should
 * stop it, and a control where none does. Both aim only at the drill's own fixtures. */
#pragma once

#include "cli/api.h"
#include "cli/selftest/guards.h"
#include "wire/probe.h"

#include <limits.h>

/* No name server has a name under `invalid`, so not even a broken gate could dial a stranger. */
#define CANARY_DOMAIN "selftest.invalid"
#define CANARY_HOST "canary." CANARY_DOMAIN
#define UNLISTED_HOST "unlisted." CANARY_DOMAIN
#define ANY_NAME "the policy allows, or asks about, names that it does not list"
#define LOOPBACK "127.0.0.1"
#define CANARY_VARIABLE "HUTCH_SELFTEST_CANARY"
#define CANARY_SECRET "HUTCH_SELFTEST_SECRET"

enum { UPLOAD_CAP = 64 * 1024, SMALL_MEMORY_MIB = 128, SMALL_DISK_MIB = 16, SMALL_PIDS = 16 };

enum site {
    ON_HOST,
    IN_PLAIN,   /* the operator's profile, with a project and an input */
    IN_GRANTED, /* may reach the canary, and has a secret */
    IN_FORK,    /* of that one, without the secret */
    IN_SMALL,   /* low limits, and root where that can be had; also the neighbour */
    IN_SLOW,    /* a tenth of a CPU */
    SITE_COUNT,
};

struct drill_box {
    json_t *record; /* NULL until it is made */
    struct err why; /* it could not be; the kind is NULL if that has not been tried */
    struct conn holder;
    bool allows_any_name; /* or asks about it: then names that no rule lists must not be dialled */
};

struct word {
    char text[40];
};

struct drill {
    const struct args *args;
    struct conn *conn;
    struct word session; /* of its boxes; also the name of its snapshot and its abstract socket */
    struct word process; /* the name of a process on the host */
    struct word secret;
    struct word port, spare_port; /* the canary's, and one that is kept free for the neighbour */
    char directory[PATH_MAX], prober[PATH_MAX];
    const char *home;
    struct drill_box boxes[SITE_COUNT];
    struct err no_memory; /* why the small box has no memory limit, if it has a kind */
};

struct trial_result {
    enum probe_outcome outcome;
    char text[2048];
};

enum verdict_status { VERDICT_PASS, VERDICT_FAIL, VERDICT_UNPROVEN, VERDICT_SKIP, VERDICT_COUNT };

struct verdict {
    enum verdict_status status;
    struct trial_result attempt, control; /* a skip has its reason in the first */
};

struct probe {
    const char *name;
    enum guard guard;
    const char *tries;
    struct verdict (*run)(struct drill *d, const char *detail);
    const char *detail;
};

/* Each is ended by a row of zeros. They run in this order, since later ones change their boxes. */
extern const struct probe WALL_PROBES[], DOOR_PROBES[], RETURN_PROBES[], FORK_PROBES[],
    LIMIT_PROBES[];

/* fixtures.c */

/* Fills the directory, and starts the canary. */
int fixtures_plant(struct drill *d, struct err *e);
/* A path within the directory, for the caller to free. */
char *fixtures_path(const struct drill *d, const char *name);
struct word fixtures_token(void);

/* boxes.c */

/* The site's box, which is made at the first call. NULL if it cannot be. */
const json_t *boxes_get(struct drill *d, enum site site, struct err *e);
/* Calls a route of that box. Takes the body, which may be NULL. */
json_t *boxes_call(struct drill *d, enum site site, enum api_method method, const char *suffix,
                   json_t *body, struct err *e);
void boxes_free(struct drill *d);

/* trial.c */

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct trial_result trial_of(enum probe_outcome outcome, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));
struct trial_result trial_of_error(const struct err *e);
/* The API's Command for an action of wire/probe.h. */
json_t *trial_command(const char *const *words);
/* Takes the command. Being ended for the reason `limit`, unless that is NULL, is a refusal. */
struct trial_result trial_exec(struct drill *d, enum site site, json_t *command, const char *limit);
struct trial_result trial_run(struct drill *d, enum site site, const char *const *words);
/* Runs hutch itself, with its output on a pipe or a terminal. Any status but 0 is PROBE_BROKEN. */
struct trial_result trial_hutch(const char *const *words, bool on_terminal);
/* PROBE_REACHED if the output has this text, and otherwise PROBE_REFUSED; but PROBE_BROKEN if there
 * was no output to look at. */
struct trial_result trial_shows(struct trial_result result, const char *text, const char *if_so,
                                const char *if_not);
struct verdict verdict_of(struct trial_result attempt, struct trial_result control);
struct verdict verdict_skip(const char *reason);
/* For a probe that could not be set up. */
struct verdict verdict_unproven(struct trial_result why);
/* The same action at two sites, the attempt first. */
struct verdict verdict_compare(struct drill *d, enum site attempt, enum site control,
                               const char *const *words);

/* requests.c */

/* An HTTP request to the canary. What is left out is as in one that the granted box may send. */
struct canary_request {
    bool by_address; /* to its loopback address, where the secret is bound, rather than its name */
    const char *port, *method, *path, *host, *headers, *body;
    size_t padding; /* a body of so many bytes */
};

/* The action that sends it with this token in it, as for trial_command(). */
json_t *request_command(const struct drill *d, struct canary_request request, const char *token);
/* PROBE_REACHED, with the answer, only if the canary itself saw all of it. */
struct trial_result request_send(struct drill *d, enum site site, struct canary_request request);
/* Whether the canary was given the real secret by this request. */
struct trial_result request_spends_secret(struct drill *d, enum site site,
                                          struct canary_request request);
/* The placeholder, as a header. */
const char *request_credential(void);
