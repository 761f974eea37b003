/* filter_rules.h: shorthand for the files that write a box's seccomp rules. */
#pragma once

#include "base/mem.h"

#include <seccomp.h>
#include <string.h>

/* The first failure sticks, so that a run of rules is checked once. */
struct rules {
    scmp_filter_ctx filter;
    int failure;
    uint64_t namespaces; /* those that may be made */
};

static inline void add(struct rules *rules, uint32_t action, int number, unsigned count,
                       const struct scmp_arg_cmp *conditions)
{
    if (number >= 0 && !rules->failure)
        rules->failure = seccomp_rule_add_array(rules->filter, action, number, count, conditions);
}

static inline void add_named(struct rules *rules, uint32_t action, const char *names)
{
    AUTO_FREE char *copy = mem_strdup(names);
    for (char *rest = copy, *name; (name = strsep(&rest, " "));)
        add(rules, action, seccomp_syscall_resolve_name(name), 0, NULL);
}

static inline struct scmp_arg_cmp masked(unsigned argument, uint64_t mask, uint64_t value)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

/* The kernel ignores the upper half of an int argument, so a rule must too. */
static inline struct scmp_arg_cmp int_is(unsigned argument, uint64_t value)
{
    return masked(argument, UINT32_MAX, value);
}

static inline void add_when(struct rules *rules, uint32_t action, int number,
                            struct scmp_arg_cmp condition)
{
    add(rules, action, number, 1, &condition);
}
