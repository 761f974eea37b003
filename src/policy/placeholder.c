#include "policy/compile.h"

#include <stdio.h>

/* A variable's name holds no '-', so no placeholder is part of another. */
struct placeholder policy_placeholder(const char *secret_name)
{
    struct placeholder out;
    snprintf(out.text, sizeof out.text, "hutch-secret-%.*s-placeholder", POLICY_MAX_SECRET_NAME,
             secret_name);
    return out;
}
