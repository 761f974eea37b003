/* keys.h: what admits a caller over TCP. Only a hash of each key's text is kept.
 *
 * A key is a counted reference, so that whoever uses one finds out when it has been revoked. */
#pragma once

#include "loop/loop.h"
#include "json/json.h"

enum { KEYS_MAX = 4096, KEY_ID_SIZE = 13 };

struct key {
    unsigned references;
    TAILQ_ENTRY(key) link;
    int64_t place;
    json_t *record;
    const char *id, *principal; /* borrowed from the record */
    bool is_local;              /* the owner's own, from `hutch env`: good on loopback only */
    const char *login; /* if it is one of logins.h, its kind; such a key is never a caller's */
    bool is_revoked;
    size_t connections;          /* for the server to count */
    bool was_used;               /* since this daemon started */
    int64_t allowance, drawn_at; /* thousandths of a request; on the steady clock */
};

/* Rung when a key has been revoked or has expired. */
extern struct bell keys_changed;

void keys_start(void);
/* The API's Key with its `key`, which nobody can learn again. */
json_t *key_create(const json_t *request, const char *owner, const json_t *manifest, struct err *e);
/* The same for logins.h. `uid` may be NULL. */
json_t *key_create_login(const json_t *request, const char *kind, const json_t *uid, struct err *e);
int key_revoke(struct key *key, const char *by, struct err *e);
json_t *key_describe(const struct key *key);

/* These lend a key that is in force. */
struct key *key_find(const char *id);
struct key *key_find_by_text(struct slice text, struct err *e);
/* NULL unless it is a login of this kind. */
struct key *key_find_login(struct slice text, const char *kind);
/* In the order of their making. Start with NULL. */
struct key *key_next(const struct key *previous);

/* Fails once it is no longer in force. */
int key_check(const struct key *key, struct err *e);
/* Counts one request against its rate. */
int key_draw(struct key *key, struct err *e);
/* Fails unless it may have that many more boxes. */
int key_check_room(const struct key *key, uint64_t boxes, struct err *e);
/* What its maker gave each of its boxes, as members of a BoxRequest. */
json_t *key_read_grants(const struct key *key, struct err *e);

/* Both accept NULL. */
struct key *key_reference(struct key *key);
void key_drop(struct key **key);
