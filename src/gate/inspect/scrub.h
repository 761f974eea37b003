/* scrub.h: masking known texts in a stream. The result does not depend on how the stream is split,
 * has the same length, and takes time linear in the stream for each text. */
#pragma once

#include "base/buf.h"

enum {
    SCRUB_MASK = '*',
    SCRUB_LEAST = 8,         /* anything shorter would be found in ordinary responses */
    SCRUB_MOST = 48 * 1024,  /* of a longer text, only this much is looked for */
    SCRUB_PIECE = 32 * 1024, /* what the users of a scrubber give it at once */
};

/* Start one zeroed. */
struct scrubber {
    struct needle *needles;
    size_t count;
    struct buf held; /* less than SCRUB_MOST */
    bool has_masked;
};

void scrub_add(struct scrubber *scrubber, struct slice text);
/* Adds it as it is, percent-encoded, JSON-escaped, and as it appears anywhere within base64. */
void scrub_add_spellings(struct scrubber *scrubber, struct slice secret);
/* Forgets all but the first `count` texts, unless the stream is in the middle of one. */
void scrub_keep_first(struct scrubber *scrubber, size_t count);

/* Appends what was held and `in`, less the bytes at the end that could begin a text: those from
 * its first two bytes on, with no white space since. False if out has no room for both. */
bool scrub_feed(struct scrubber *scrubber, struct slice in, struct buf *out);
/* Appends what was held. If the stream goes on to complete a text, only the rest is masked. */
bool scrub_flush(struct scrubber *scrubber, struct buf *out);

/* These two leave the stream alone. `copy` holds the same bytes as `text`, and is masked. */
bool scrub_finds(const struct scrubber *scrubber, struct slice text);
void scrub_whole(struct scrubber *scrubber, struct slice text, uint8_t *copy);

void scrub_free(struct scrubber *scrubber);
