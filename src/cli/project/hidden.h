/* hidden.h: which of a project's files are taken for credentials. It is a net for the usual ones,
 * and no promise: a secret in a source file goes into the box. */
#pragma once

#include "base/buf.h"

/* Larger files are judged by their names alone. */
enum { HIDDEN_MAX_CONTENT = 64 * 1024 };

/* Paths are relative to the project. */
bool hidden_directory(const char *path);
bool hidden_file(const char *path, struct slice content);
/* Appends text without the password, token or query of any URL that it is. */
void hidden_scrub_url(struct buf *out, const char *text);
