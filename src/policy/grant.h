/* grant.h: rules laid out for deciding, one host pattern and port each. A box's rules and the
 * ceiling's are both read this way, so "within the ceiling" means what the gate would do with it.
 */
#pragma once

#include "policy/hosts.h"
#include "policy/pin.h"

enum { GRANTS_MAX = 4096 };

/* What `origin` says of a rule that was given with --allow or `hutch allow`. */
#define ORIGIN_FLAG "flag"

/* It borrows from the JSON that it was made from. */
struct grant {
    const char *text;   /* of the rule or preset that it comes from */
    const json_t *rule; /* as rule.h has it */
    struct hosts hosts;
    uint16_t port;
    int rank;
    enum {
        GRANT_LISTED,
        GRANT_BY_FLAG, /* the owner's word, which answers an `ask` for the same hosts */
        GRANT_IMPLIED, /* by a secret: it counts only where no other grant matches */
        GRANT_ASK,     /* it needs approval, unless a narrower grant allows */
    } standing;
    bool private, pinned, identity, restricts_requests;
    struct pin pin;
};

struct grants {
    struct grant *items;
    size_t count, room;
    bool lifts_asks; /* select as if approval had been given */
};

#define AUTO_GRANTS __attribute__((cleanup(grants_free)))

/* An entry is {rule: TEXT, origin, expands: [RULE], preset?, secret?}; it takes `rule`'s text. */
json_t *entry_make(const json_t *rule, const char *origin);
/* Adds an array of entries. */
int grants_add(struct grants *set, const json_t *entries, bool asks, struct err *e);
/* Adds one entry that allows. */
int grants_add_one(struct grants *set, json_t *entry, struct err *e);
void grants_free(struct grants *set);

/* The grants that apply to all of some hosts, on one port. */
struct selection {
    const struct grants *set;
    const struct hosts *hosts;
    uint16_t port;
    int least_rank;
    bool implied;
    const struct grant *narrowest, *pinned, *ask; /* each may be NULL */
    const struct grant *stand_in;                 /* a lifted `ask` with no grant beneath it */
    bool private, identity, restricts_requests;
};

struct selection grants_select(const struct grants *set, const struct hosts *hosts, uint16_t port);
/* Start with NULL. Returns NULL after the last. */
const struct grant *selection_next(const struct selection *s, const struct grant *previous);
/* Whether those of the selection that lead where `wanted` does allow all that it does. Caps are not
 * compared. */
bool selection_covers(const struct selection *s, const struct grant *wanted);
