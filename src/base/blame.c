#include "base/blame.h"

#include <stdarg.h>
#include <stdio.h>

int err_blame(struct err *e, const char *fmt, ...)
{
    const struct err bare = *e;
    char where[sizeof bare.cause];
    va_list args;
    va_start(args, fmt);
    vsnprintf(where, sizeof where, fmt, args);
    va_end(args);
    err_set(e, bare.kind, "%s: %s", where, bare.cause);
    e->errnum = bare.errnum;
    return err_remedy(e, "%s", bare.remedy);
}
