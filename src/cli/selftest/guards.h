/* guards.h: hutch's promises, as docs/selftest.md words them. Their names are stable. */
#pragma once

enum guard {
    GUARD_DEFAULT_DENY,
    GUARD_TRUE_REPORTS,
    GUARD_OPERATOR_POLICY,
    GUARD_APPROVALS,
    GUARD_STRICT_NAMES,
    GUARD_ONE_DOOR,
    GUARD_LOCAL_DNS,
    GUARD_VETTED_ADDRESSES,
    GUARD_HONEST_REQUESTS,
    GUARD_NARROW_GRANTS,
    GUARD_BOUND_SECRETS,
    GUARD_UNSEEN_SECRETS,
    GUARD_INERT_OUTPUT,
    GUARD_NO_LINKS,
    GUARD_HOSTILE_IMAGES,
    GUARD_HARD_LIMITS,
    GUARD_HIDDEN_HOST,
    GUARD_SEALED_RUNTIME,
    GUARD_SAFE_TERMINAL,
    GUARD_PRIVATE_API,
    GUARD_TOOL_RULES,
    GUARD_FRESH_FORKS,
    GUARD_COUNT,
};

struct guard_row {
    const char *name;
    const char *tests; /* in hutch's source: where it is tested, if no probe tries it */
};

extern const struct guard_row GUARDS[GUARD_COUNT];
