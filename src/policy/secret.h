/* secret.h: where a secret comes from, where it may go and how it is sent: never its value. In a
 * revision it is {hosts, from, as?, foreign_credentials?, plain_http?}. A mirror's also has
 * `only`, the requests that get it. */
#pragma once

#include "policy/decide.h"
#include "policy/hosts.h"
#include "policy/shape.h"

enum { SECRET_MAX_HOSTS = 64, SECRET_DEFAULT_PORT = 443 };

extern const struct shape SECRETS_SHAPE, SECRET_POSITION_SHAPE;

/* From a member of a value that has SECRETS_SHAPE. */
json_t *secret_read(const char *name, const json_t *given);
/* The nth of a secret's hosts. False after the last. */
bool secret_host(const json_t *secret, size_t n, struct hosts *hosts, uint16_t *port);
/* Whether all of these hosts get it on this port. */
bool secret_reaches(const json_t *secret, const struct hosts *hosts, uint16_t port);
bool secret_is_a_mirrors(const json_t *secret);
/* It borrows from both arguments. */
struct secret_binding secret_bind(const char *name, const json_t *secret);

/* NAME[@HOST[:PORT]] */
struct secret_flag {
    char name[POLICY_MAX_SECRET_NAME + 1];
    bool has_host;
    struct hosts hosts;
    uint16_t port; /* 0 if there is none */
};

int secret_flag_parse(const json_t *given, struct secret_flag *out, struct err *e);
