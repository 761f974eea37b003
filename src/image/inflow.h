/* inflow.h: hostile bytes from a descriptor, decompressed by what they turn out to be. */
#pragma once

#include "base/err.h"
#include "image/digest.h"

enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_OTHER };

struct inflow_options {
    const char *what;  /* for progress messages */
    uint64_t offset;   /* where to start, if size is given */
    uint64_t size;     /* of the part of a file to read; 0 reads a stream to its end */
    bool hashed;       /* inflow_finish() is to tell digests */
    bool keeps_usual;  /* gzip and zstd pass as they are; only xz and bzip2 are undone */
    uint64_t *allowed; /* an allowance that several share, or NULL for one of its own */
};

struct inflow_sums {
    struct digest given, plain;
    uint64_t given_size, plain_size;
};

#define AUTO_INFLOW __attribute__((cleanup(inflow_drop)))

struct inflow;

/* Borrows fd. */
struct inflow *inflow_open(int fd, const struct inflow_options *options, struct err *e);
enum compression inflow_compression(const struct inflow *in);
/* The next bytes, valid until the next call; none at the end. */
int inflow_read(struct inflow *in, struct slice *out, struct err *e);
/* Reads what is left. */
int inflow_finish(struct inflow *in, struct inflow_sums *out, struct err *e);
void inflow_drop(struct inflow **in);

/* To how many bytes this many may expand. */
uint64_t inflow_allowance(uint64_t size);
/* Takes bytes off an allowance, or fails. */
int inflow_spend(uint64_t *allowed, uint64_t bytes, struct err *e);
