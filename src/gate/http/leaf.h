/* leaf.h: the certificates that boxes are shown. All have one key, which lives as long as the gate.
 */
#pragma once

#include "base/clock.h"
#include "wire/host.h"

#include <openssl/ssl.h>

enum { LEAF_CACHE_SIZE = 256, LEAF_VALID_DAYS = 30, LEAF_RENEWED_AFTER_DAYS = 7 };

/* Both in PEM. Forgets what was issued before. */
int leaf_set_authority(const char *certificate, const char *key, struct err *e);
/* Borrowed until the next call; NULL on failure, or with no authority. */
X509 *leaf_for(const struct host_name *host, int64_t wall_ms);
/* Gives ssl today's certificate for host, and the key. */
bool leaf_use(SSL *ssl, const struct host_name *host);
