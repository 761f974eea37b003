/* authority.h: the installation's certificate authority and its key for identity tokens. */
#pragma once

#include "json/json.h"

/* {ca_certificate, ca_key, signing_key, key_id, issuer}, all text; the keys are P-256, in PEM. The
 * caller keeps it sealed, and it never changes. */
json_t *authority_make(struct err *e);
/* The JWKS: nothing private. */
json_t *authority_jwks(const json_t *authority, struct err *e);
