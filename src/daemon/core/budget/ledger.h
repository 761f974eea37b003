/* ledger.h: the accounts. Private to this folder.
 *
 * Whatever a box spends is charged to all of its chain: its own account, those of the boxes that it
 * was forked from, its session's and its workflow's. An account counts whether or not it has caps,
 * and is no part of any box, so that neither a rollback nor a removal gives anything back.
 * A tool server's client pays for all but its time. */
#pragma once

#include "daemon/core/box.h"
#include "policy/budget/caps.h"

#define AUTO_ACCOUNT __attribute__((cleanup(account_drop)))
#define AUTO_CHAIN __attribute__((cleanup(chain_free)))

struct account {
    char *key;
    unsigned references;
    json_t *identity; /* {scope, name, principal, family?, parent?} */
    const char *scope, *name;
    int64_t limit[CAP_COUNT], used[CAP_COUNT];
    int64_t reserved; /* the part of used[CAP_USD] that may still be given back */
    int64_t runners;  /* of its boxes, those on the clock */

    /* A box's own. */
    int64_t counted_until; /* on the wall clock; 0 while it is off the clock */
    json_t *refusal;       /* the latest: {message, run, last_process}, as the box was then */
};

struct chain {
    size_t count;
    struct account **items;
};

/* These return a reference. The first makes an empty one if there is none. */
struct account *account_open(const char *scope, const char *principal, const char *name);
struct account *account_find_box(const char *id);
void account_drop(struct account **account);
void account_save(const struct account *account);
bool account_is_a_boxs(const struct account *account);
int64_t account_left(const struct account *account, enum cap cap);
/* Says that `wanted` more does not fit. Always returns -1. */
int account_refuse(const struct account *account, enum cap cap, int64_t wanted, struct err *e);

struct chain chain_of_box(const struct box *box);
/* An account, and the boxes' that it descends from. */
struct chain chain_of_account(struct account *account);
/* Takes the reference. */
void chain_add(struct chain *chain, struct account *account);
void chain_free(struct chain *chain);
bool chain_has(const struct chain *chain, const struct account *account);
/* Of those with such a cap, the one with the least left; NULL if there is none. */
struct account *chain_tightest(const struct chain *chain, enum cap cap);
/* And saves them. A negative amount gives back. */
void chain_charge(const struct chain *chain, enum cap cap, int64_t amount);

/* In tabs.c. */
void tabs_start(void);
/* Brings every account's time up to now. */
void tabs_count_time(void);
/* After a change of its caps. */
void tabs_follow(const struct account *account);
/* Records that the box was refused, for the results of its commands and as an event. A tool
 * server's refusal is also that of the box that it serves. */
void tabs_note_refusal(const struct box *box, const struct account *account, enum cap cap,
                       const struct err *why);

/* In reservations.c. */
void reservations_start(void);
/* Those that wait are looked at again. */
void reservations_review(void);
void reservations_hear_reserve(const json_t *message);
void reservations_hear_settle(const json_t *message);

/* In budget.c: the texts of its rules that lead to hosts that are not metered. */
json_t *budget_unmetered(const struct box *box);
