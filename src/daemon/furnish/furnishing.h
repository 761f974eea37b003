/* furnishing.h: filling in a struct furnishing. Private to this folder. */
#pragma once

#include "daemon/furnish/furnish.h"

/* The system's certificates and ours. Every box with a rule has it, whatever its host calls it. */
#define FURNISH_BUNDLE "/etc/ssl/certs/ca-certificates.crt"

#define FURNISH_OWN_DIR FURNISH_USER_HOME "/.config/hutch"

/* That, or what stands in for it in the home. */
const char *furnishing_bundle(const struct furnishing *out);
/* Copies both. A path that ends in a slash is a directory. */
int furnishing_add(struct furnishing *out, const char *path, struct slice content, struct err *e);
/* The file that has just been added. */
struct furnished_file *furnishing_last(struct furnishing *furnishing);
void furnishing_set(struct furnishing *out, const char *variable, const char *value);
