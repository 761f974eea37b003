/* identity.h: our key on every line, which lines_init() has loaded. */
#pragma once

#include "duct/tls.h"

SSL_CTX *identity_for_tls(void);
const struct tls_key *identity_key(void);
