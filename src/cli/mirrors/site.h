/* site.h: a URL that a package manager downloads from, and how it logs in there. Private to this
 * folder. No error here quotes a URL, since it may hold a password. */
#pragma once

#include "wire/host.h"
#include "json/json.h"

enum { SITE_MAX_URL = 2048, SITE_MAX_SECRET = 8192 };

enum site_login { LOGIN_NONE, LOGIN_BASIC, LOGIN_BEARER, LOGIN_WHOLE_HEADER };

struct site {
    char url[SITE_MAX_URL + 1]; /* with no user or password */
    size_t host_at, path_at;    /* in url */
    bool is_https;
    struct host_name host;
    uint16_t port;
    enum site_login login;
    char user[256];
    char secret[SITE_MAX_SECRET + 1];
};

bool site_is_web(struct slice url);
/* `setting` names where the URL came from. A user or password in it becomes the login. */
int site_parse(struct slice url, const char *setting, struct site *out, struct err *e);
int site_set_login(struct site *site, enum site_login login, struct slice user, struct slice secret,
                   struct err *e);
/* From USER:PASSWORD in base64. */
int site_set_encoded_login(struct site *site, struct slice base64, struct err *e);
/* The first match in a netrc or in apt's auth.conf, unless the site has a login already, or is
 * reached over a network without TLS. */
int site_use_netrc(struct site *site, struct slice netrc, struct err *e);
/* Whether it has TLS or is on loopback. */
bool site_can_keep_secret(const struct site *site);
int site_refuse_plain_login(const struct site *site, struct err *e);
/* Its path, without trailing slashes. */
struct slice site_path(const struct site *site);
/* A path without its last segment. */
struct slice site_parent(struct slice path);
/* Adds to the mirror's `urls` all that lies beneath `path` on the site's host. */
int site_grant(json_t *mirror, const struct site *site, struct slice path, struct err *e);
/* Adds the certificates in PEM text, and nothing else of it, to the mirror's `ca`. */
void site_trust(json_t *mirror, struct slice pem);
/* Likewise from a file, which may be NULL, unless it is the system's bundle. */
int site_trust_file(json_t *mirror, const char *path, struct err *e);
