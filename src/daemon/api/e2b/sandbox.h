/* sandbox.h: a box that was made through E2B's API. Only those can be seen through it, so that
 * `e2b sandbox kill --all` leaves the principal's other boxes alone. */
#pragma once

#include "daemon/api/e2b/e2b.h"
#include "daemon/core/access/tokens.h"

/* The labels with this prefix are not metadata. Forks inherit them. */
#define SANDBOX_LABELS "hutch.e2b."
#define SANDBOX_TEMPLATE SANDBOX_LABELS "template"
#define SANDBOX_PRIVATE SANDBOX_LABELS "private"
#define SANDBOX_AUTO_RESUME SANDBOX_LABELS "auto-resume"
/* The purpose of an envdAccessToken. */
#define SANDBOX_TOKEN "e2b"

/* NULL if it has none. */
const char *sandbox_label(const struct box *box, const char *name);
bool sandbox_is_one(const struct box *box);
bool sandbox_is_paused(const struct box *box);
/* Fails unless it is one, and has not ended. */
int sandbox_check(const struct box *box, struct err *e);
/* Whether a name from getHost() can carry its token, and so open without a header. */
bool sandbox_can_be_public(const struct exchange *x);
/* What lets the caller use it, as create and connect answer. */
json_t *sandbox_hand_out(const struct exchange *x, struct box *box, struct err *e);
/* As a list has it. */
json_t *sandbox_describe(const struct box *box);
int sandbox_cpu_count(const struct box *box);
/* In milliseconds: the last that it was given, and E2B's default as far as its key allows. */
int64_t sandbox_ttl(const struct box *box);
int64_t sandbox_usual_ttl(const struct box *box);
struct call_request sandbox_renewal(const char *id, int64_t ttl);

/* notes.c: what is kept in memory about a sandbox, until it ends. */
enum { NOTES_MAX_TOKENS = 8 };

struct sample {
    int64_t at; /* on the wall clock */
    uint64_t cpu_ms, memory, disk;
};

struct notes {
    LIST_ENTRY(notes) link;
    struct box *box;
    struct token tokens[NOTES_MAX_TOKENS]; /* those last used; a signed URL was made with one */
    size_t token_count;
    struct sample *samples; /* oldest first */
    size_t sample_count;
    struct task task;
    struct listener box_changed;
    uint64_t awaited_sample;
    int64_t sample_at; /* on the steady clock */
};

/* Lends them. NULL if it has ended. */
struct notes *notes_of(struct box *box);
/* Of every sandbox. Start with NULL. */
struct notes *notes_next(struct notes *previous);
void notes_add_token(struct box *box, struct slice token);
/* 1 once the last sample is recent, or no other can be taken. */
int notes_await_sample(struct notes *notes, struct exchange *x);
