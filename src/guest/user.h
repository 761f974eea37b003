/* user.h: whom a command or a file call runs as. /etc/passwd and /etc/group belong to the box, so
 * they may be missing, huge or FIFOs, and they never decide whether another user is permitted. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#include <sys/types.h>

#define USER_HOME "/home/user"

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
/* The same, but in an image a home that it cannot write to gives way to one of hutch's. */
void user_of_id(uid_t uid, struct user *out);
/* Whether /etc/passwd or /etc/group has this name or number. */
bool user_is_listed(const char *table, const char *key);
/* The name that such a table has for this number, or else the number. */
void user_name_in(const char *table, unsigned id, char *out, size_t size);
void user_add_memberships(struct user *user);
bool user_can_write(const struct user *user, const char *directory);
/* The box's user or, if that is root, GUEST_UID. */
uid_t user_ordinary_id(void);
/* The request's GF_USER, if this box permits it, or else the box's user. */
int user_of_request(struct slice request, struct user *out, struct err *e);
/* bash if the box has it, otherwise sh. */
const char *user_default_shell(void);
