/* mirror.h: a package preset becomes download-only rules for the caller's mirrors. */
#pragma once

#include "json/json.h"

/* Appends to rules, and sets a secret for each credential. `mirrors` is as in compile.h. */
int mirror_expand(const char *preset, const json_t *mirrors, json_t *rules, json_t *secrets,
                  struct err *e);
/* Removes the secrets that mirror_expand() set. */
void mirror_forget(const char *preset, json_t *secrets);
