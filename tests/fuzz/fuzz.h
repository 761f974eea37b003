/* fuzz.h: what the libFuzzer targets share. A broken promise aborts, which is a finding. */
#pragma once

#include "base/buf.h"
#include "base/mem.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A piece size that varies with the input but takes no byte from it, so seeds stay plain. */
static inline size_t fuzz_piece_size(struct slice input)
{
    return 1 + input.len / 64 + input.len % 13;
}

static inline bool fuzz_same(struct slice a, struct slice b)
{
    return a.len == b.len && memcmp(a.ptr, b.ptr, a.len) == 0;
}
