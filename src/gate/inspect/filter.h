/* filter.h: a response's body on its way through a scrubber, whatever it is wrapped in. */
#pragma once

#include "gate/inspect/decoder.h"
#include "gate/inspect/scrub.h"
#include "wire/model_usage.h"

/* A compressed gRPC message must be held whole, since its new length goes first. */
enum { FILTER_MAX_MESSAGE = 16 * 1024 * 1024 };

/* The start of each kind's own state. */
struct filter {
    const struct filter_ops *ops;
    struct scrubber *scrubber; /* borrowed */
    struct decoder *decoder;   /* NULL if nothing is compressed */
    struct model_usage *usage; /* is fed what has been decoded, unless it is NULL; borrowed */
    struct buf pending;        /* scrubbed, but not yet framed or not yet sent */
};

struct filter_ops {
    /* Appends less than 128 KiB. 1 if it got further, 0 if it needs input, -1 if that is corrupt.
     */
    int (*step)(struct filter *filter, struct slice *in, struct buf *out);
    /* Whether the body may end here. */
    bool (*is_whole)(const struct filter *filter);
};

/* What comes out of each is never compressed. */
struct filter *filter_plain(struct scrubber *scrubber, enum coding coding);
/* A server's frames. `deflated` says that permessage-deflate was agreed. */
struct filter *filter_websocket(struct scrubber *scrubber, bool deflated);
/* Messages that each follow a flag and a length, as gRPC's do. */
struct filter *filter_grpc(struct scrubber *scrubber, enum coding coding);

/* As exchange_body() and exchange_body_end(). */
int filter_run(struct filter *filter, struct slice *in, struct buf *out, size_t enough);
bool filter_end(struct filter *filter, struct buf *out);
/* About how much memory it holds, beyond what every filter does. */
size_t filter_size(const struct filter *filter);
/* Accepts NULL. */
void filter_free(struct filter *filter);

/* For the kinds. `size` is that of the whole state, which starts zeroed. */
void *filter_new(const struct filter_ops *ops, size_t size, struct scrubber *scrubber,
                 enum coding coding);
/* Scrubs one piece onto out, decoding it if asked to. It takes no more than *remaining bytes, and
 * counts them off. Returns as a step does. */
int filter_pass(struct filter *filter, bool decode, struct slice *in, uint64_t *remaining,
                struct buf *out);
/* Copies from *in until `into` has `wanted` bytes, and says whether it does. */
bool filter_gather(uint8_t *into, size_t *have, size_t wanted, struct slice *in);
