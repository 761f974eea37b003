/* e2b.h: E2B's two APIs as translations onto the native one. The control plane takes a key. What
 * runs inside a sandbox there, `envd` and the interpreter, is served here too, and takes tokens. */
#pragma once

#include "daemon/api/call.h"
#include "daemon/core/fields.h"

#define E2B_BOX "/v1/boxes/{id}"
#define E2B_PROCESS E2B_BOX "/processes/{process}"
#define E2B_FILES E2B_BOX "/files"
#define E2B_HOME "/home/user"
/* Clients switch features on by it. */
#define E2B_ENVD_VERSION "0.6.4"

enum { E2B_USUAL_TIMEOUT = 300, E2B_LONGEST_TIMEOUT = 365 * 24 * 3600 };

extern const struct route E2B_LIFE_ROUTES[], E2B_COPY_ROUTES[], E2B_REPORT_ROUTES[],
    E2B_PROCESS_ROUTES[], E2B_FILE_ROUTES[], E2B_WATCH_ROUTES[], E2B_CODE_ROUTES[];
handler e2b_create, e2b_list, e2b_update_network, e2b_start_process, e2b_connect_to_process,
    e2b_upload;

/* job.c: what a handler keeps between its calls. */
struct job {
    unsigned stage; /* the number of calls that are over */
    struct call *call;
    json_t *reply; /* of the last one */
    json_t *kept;
    struct buf input;
    char user[65];                        /* empty for the default one */
    bool is_awake;                        /* envd_await_sandbox() has passed */
    int64_t deadline, quiet_until, pause; /* of a stream, on the steady clock; between keepalives */
    void *own;                            /* anything else, with what releases it */
    void (*release_own)(void *own);
};

struct job *job_of(struct exchange *x);
/* A step: makes this call, unless one is under way. 0 to wait; then 1 or -1, and the next stage. */
int job_ask(struct exchange *x, struct call_request request, struct err *e);
/* A step: every page of a list, appended to `items`. It counts as one stage. */
int job_gather(struct exchange *x, struct call_request request, json_t *items, struct err *e);
/* Records that hutch lacks this option, unless it is absent, null or empty. */
void e2b_refuse_option(struct fields *f, const char *key, const char *remedy);
/* The same, if it has this value. */
void e2b_refuse_flag(struct fields *f, const char *key, bool value, const char *remedy);
/* The cause and the remedy. */
json_t *e2b_message(const struct err *e);

/* network.c */
/* Adds `allow`, `secrets` and `secret_values` to a request, from the egress members of `f`. */
int e2b_read_network(struct fields *f, bool has_internet, json_t *request);
json_t *e2b_describe_network(const struct box *box);

/* copies.c */
/* What `image` a template's id stands for; NULL for a default one, whose image is *shipped. */
json_t *e2b_image_of(const char *template, const char **shipped);
