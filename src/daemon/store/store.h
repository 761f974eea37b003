/* store.h: what the daemon remembers. Writes are gathered, and a failure shows in store_commit().
 * Every json_t that is returned belongs to the caller; NULL means that there is none. */
#pragma once

#include "loop/flush.h"
#include "json/json.h"

int store_open(struct err *e);
int store_commit(struct err *e);
/* Commits. Once the flush is over, that also survives a power cut. */
struct flush *store_flush(struct task *owner, struct err *e);

struct box_row {
    const char *id, *name, *state, *session, *workflow, *request_key;
    int64_t ended_at;
    const json_t *record;
};

struct box_filter {
    bool with_ended;
    const char *session, *workflow, *principal;
    int64_t after;
};

void store_put_box(const struct box_row *row);
/* With its processes, its output, its traffic and its journal. */
void store_delete_box(const char *id);
json_t *store_find_box(const char *id);
/* The newest with this name that is the principal's or, if `or_keyless`, that no key made. */
json_t *store_find_box_by_name(const char *name, const char *principal, bool or_keyless);
json_t *store_find_box_by_key(const char *request_key);
/* The first after filter->after, which is then moved to it. */
json_t *store_next_box(struct box_filter *filter);
json_t *store_box_ended_before(int64_t time);

/* Apart from the box's record, because it changes with every connection. */
void store_put_traffic(const char *box, const json_t *record);
json_t *store_get_traffic(const char *box);

void store_put_process(const char *box, int64_t id, bool running, const json_t *record);
void store_delete_process(const char *box, int64_t id);
/* Those that have ended with an id from `first` up to, but not including, `end`. */
void store_forget_processes(const char *box, int64_t first, int64_t end);
json_t *store_next_process(const char *box, int64_t after, bool with_ended);
int64_t store_last_process(const char *box);

/* A box's journal is sealed under this, its id and a slash. */
#define STORE_JOURNAL "replay/"
/* What follows that in the last name, for the caller to free. */
char *store_last_step(const char *box);

void store_put_output(const char *box, int lane, uint64_t start, struct slice bytes);
bool store_get_output(const char *box, int lane, uint64_t *start, struct buf *bytes);

struct event_row {
    int64_t time;
    const char *type, *source, *box, *session, *workflow, *principal;
    const char *names_box; /* lets the box's events be found by this name after it is gone */
    const json_t *data;
    const char *traceparent; /* or NULL */
};

struct event_filter {
    const char *box, *session, *workflow, *type, *principal; /* a final * makes a type a prefix */
    bool newest_first; /* `after` then starts as 0, or as minus a number to begin below */
    int64_t after;
    int64_t since, until; /* the first is included, the second is not */
    bool has_until;
    bool may_give_way; /* a long search may stop early, to be called again */
    bool gave_way;
};

void store_add_event(const struct event_row *row);
/* An array of at most `limit` events in the API's shape. Moves filter->after past what it saw. */
json_t *store_next_events(struct event_filter *filter, size_t limit);
/* The id of the box with events that has this id, or that was the principal's last with this name.
 * With `any_id`, an id may be another principal's. The caller frees it. */
char *store_box_in_events(const char *id_or_name, const char *principal, bool any_id);
/* In place of adding it. */
void store_count_event(const struct event_row *row);
/* Turns those counts, of one box or with NULL of all, into events. Returns whether there were any.
 */
bool store_summarise_floods(const char *box);
