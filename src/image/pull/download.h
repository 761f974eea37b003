/* download.h: bringing a repository's blobs into the store, a few at a time. */
#pragma once

#include "image/manifest.h"
#include "image/pull/registry.h"

/* Those that the store has are skipped. What arrived before a failure is kept for the next pull.
 * `noun` is for errors. With `shown`, this is a stage of the progress that the user sees. */
int download_blobs(struct registry *r, const struct store *store, const struct descriptor *blobs,
                   size_t count, const char *noun, bool shown, struct err *e);
