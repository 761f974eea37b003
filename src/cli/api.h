/* api.h: calls of the API that outlast a change of daemon. A call that returns JSON returns a new
 * reference, or NULL with e set. */
#pragma once

#include "cli/args.h"
#include "cli/conn.h"
#include "wire/launcher.h"

enum api_method {
    API_GET,
    API_DELETE,
    API_PUT,
    API_POST,      /* safe to repeat */
    API_POST_ONCE, /* repeated only if the daemon cannot have read it */
};

struct process_ref {
    char box[BOX_ID_SIZE];
    int64_t number;
};

/* Start one zeroed, and zero it again after progress. */
struct retry {
    int failures;
    int64_t last_failure_ms;
};

/* Whether to try again after e: only for a lost daemon or a key's rate, and not for ever. May
 * pause first. */
bool retry_allows(struct retry *retry, const struct err *e);

/* URLs are for the caller to free. The suffix begins with '/', or is empty. */
struct buf api_url(const char *path);
/* The collection ends with '/'. */
struct buf api_item_url(const char *collection, const char *name, const char *suffix);
struct buf api_box_url(const char *box, const char *suffix);
struct buf api_process_url(const struct process_ref *process, const char *suffix);
/* Adds a query parameter, unless value is NULL. */
void api_query(struct buf *url, const char *name, const char *value);
void api_query_number(struct buf *url, const char *name, uint64_t value);
/* Adds --label, --session and --workflow. */
void api_query_selectors(struct buf *url, const struct args *args);

/* body may be NULL. */
json_t *api_call(struct conn *c, enum api_method method, const struct buf *url, const json_t *body,
                 struct err *e);
json_t *api_box_call(struct conn *c, enum api_method method, const char *box, const char *suffix,
                     struct err *e);
/* For calls whose answer is of no interest. */
int api_do(struct conn *c, enum api_method method, const struct buf *url, const json_t *body,
           struct err *e);
int api_box_do(struct conn *c, enum api_method method, const char *box, const char *suffix,
               struct err *e);
int api_process_do(struct conn *c, enum api_method method, const struct process_ref *process,
                   const char *suffix, const json_t *body, struct err *e);

/* With the same key, a POST that makes something is safe to repeat, even to the next daemon. */
struct repeat_key {
    char text[33];
};
struct repeat_key api_repeat_key(void);
/* One try. */
json_t *api_try_post(struct conn *c, const struct buf *url, const struct repeat_key *key,
                     const json_t *body, struct err *e);

typedef int api_visitor(json_t *item, void *context, struct err *e);
/* Visits every item of a paged list. */
int api_each(struct conn *c, const struct buf *url, api_visitor *visit, void *context,
             struct err *e);
/* Every item of a paged list, as an array. */
json_t *api_list(struct conn *c, const struct buf *url, struct err *e);

/* The next value of a streamed response: 1 with it, 0 at the end, or -1, also for a line that holds
 * an error. `pending` has what arrived beyond it, and its ceiling bounds a line. */
int api_read_line(struct conn *c, struct buf *pending, json_t **out, struct err *e);

/* For an id that comes from the daemon, before it is used in a path. */
int api_check_box_id(const char *box_id, struct err *e);
/* Checks box_id likewise. */
int process_ref_set(struct process_ref *out, const char *box_id, int64_t number, struct err *e);
