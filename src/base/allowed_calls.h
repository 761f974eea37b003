/* allowed_calls.h: adds to a seccomp filter that refuses all else. Inline, so that only the
 * programs that use it need libseccomp. Each returns 0 if it worked. */
#pragma once

#include "base/mem.h"

#include <seccomp.h>
#include <string.h>

/* Names are separated by spaces. One that this architecture lacks is skipped. */
static inline int allow_named(scmp_filter_ctx filter, const char *names)
{
    AUTO_FREE char *copy = mem_strdup(names);
    int failed = 0;
    for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
        int number = seccomp_syscall_resolve_name(name);
        if (number >= 0)
            failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
    }
    return failed;
}

static inline int allow_if(scmp_filter_ctx filter, int number, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, 1, &condition);
}
