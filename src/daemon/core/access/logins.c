#include "daemon/core/access/logins.h"

#include "daemon/core/access/caller.h"

enum { LINK_SECONDS = 10 * 60, LOGIN_SECONDS = 12 * 3600, RATE = 2000 };

static json_t *issue(const char *kind, int seconds, const json_t *uid, struct err *e)
{
    AUTO_JSON json_t *request = json_pack("{s:b,s:s+,s:i,s:i}", "local", true, "name", "dashboard-",
                                          kind, "expires", seconds, "rate", RATE);
    return key_create_login(request, kind, uid, e);
}

json_t *login_offer(uid_t user, struct err *e)
{
    AUTO_JSON json_t *uid = user == LOGIN_ANY_USER ? NULL : json_integer(user);
    return issue("link", LINK_SECONDS, uid, e);
}

json_t *login_redeem(struct slice code, uid_t user, struct err *e)
{
    struct key *link = key_find_login(code, "link");
    const json_t *uid = link ? json_object_get(link->record, "uid") : NULL;
    if (!link) {
        err_set(e, &ERR_BAD_TOKEN, "this login link is wrong, used or expired");
        err_remedy(e, "Run `hutch dashboard` for a new one.");
        return NULL;
    }
    if (uid && json_integer_value(uid) != user) {
        err_set(e, &ERR_BAD_TOKEN, "this login link is for another user's browser");
        err_remedy(e, "Open the link that `hutch dashboard` printed.");
        return NULL;
    }
    return key_revoke(link, owner_principal, e) < 0 ? NULL : issue("login", LOGIN_SECONDS, NULL, e);
}

struct key *login_find(struct slice token)
{
    return key_find_login(token, "login");
}
