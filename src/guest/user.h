/* user.h: whom a command or a file call runs as. /etc/passwd and /etc/group belong to the box, so
 * they may be missing, huge or FIFOs, and they never decide whether another user is permitted. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <sys/types.h>

enum { USER_MAX_GROUPS = 64 };

struct user {
    uid_t uid;
    gid_t gid;
    size_t group_count;
    gid_t groups[USER_MAX_GROUPS];
    char name[64];
    char home[256];
    char shell[256];
};

/* spec is USER or USER:GROUP, each a name or a number. A number needs no entry. */
int user_find(struct slice spec, struct user *out, struct err *e);
/* The request's GF_USER, or the ordinary user, if this box permits it. */
int user_of_request(struct slice request, struct user *out, struct err *e);
/* bash if the box has it, otherwise sh. */
const char *user_default_shell(void);
