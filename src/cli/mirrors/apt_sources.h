/* apt_sources.h: apt's two formats for sources, and its armoured keys. Private to this folder. */
#pragma once

#include "json/json.h"

/* These append a stanza for each entry: {FIELD: TEXT}, with the names of the deb822 format in lower
 * case. */
void apt_read_deb822(struct slice text, json_t *stanzas);
void apt_read_one_line(struct slice text, json_t *stanzas);
/* Appends the public keys in armoured text, in binary. Returns whether there were any. */
bool apt_dearmour(struct buf *out, struct slice text);
