/* buf.h: bytes with their length. A slice borrows; a buf owns, and has a ceiling. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct slice {
    const uint8_t *ptr;
    size_t len;
};

/* Start one as `struct buf b = {.max = N}`. The contents are data[0..len). */
struct buf {
    uint8_t *data;
    size_t len;
    size_t max;
    bool overflowed; /* stays set once an append has failed, so a builder can check at its end */
    uint8_t *storage;
    size_t capacity;
};

#define AUTO_BUF __attribute__((cleanup(buf_free)))

struct slice slice_of(const void *ptr, size_t len);
struct slice slice_str(const char *text);
/* Moves the first n bytes of in to out. Changes nothing if fewer remain. */
bool slice_take(struct slice *in, size_t n, struct slice *out);
/* Moves what precedes the first separator (or everything) to out, and drops the separator.
 * Returns whether there was one. */
bool slice_split(struct slice *in, char separator, struct slice *out);
/* Takes a big-endian unsigned integer of 1 to 8 bytes. */
bool slice_take_uint(struct slice *in, size_t width, uint64_t *out);
/* Takes such an integer, and that many bytes. */
bool slice_take_sized(struct slice *in, size_t width, struct slice *out);
/* These drop the prefix, if it is there. */
bool slice_skip(struct slice *in, const char *prefix);
bool slice_skip_nocase(struct slice *in, const char *prefix);
/* Without white space at either end. */
struct slice slice_trim(struct slice s);
bool slice_same(struct slice a, struct slice b);
bool slice_equals(struct slice s, const char *text);
bool slice_equals_nocase(struct slice s, const char *text);
bool slice_starts_with(struct slice s, const char *prefix);
bool slice_ends_with(struct slice s, const char *suffix);
/* An empty slice contains nothing. */
bool slice_contains(struct slice s, const char *part);
bool slice_is_zeros(struct slice s);
/* Plain decimal digits, with no sign, space or overflow. */
bool slice_to_u64(struct slice s, uint64_t *out);
/* Copies s as a C string. Fails if it holds a NUL or does not fit. */
bool slice_to_str(struct slice s, char *out, size_t size);
/* A C string for the caller to free, or NULL if s holds a NUL. */
char *slice_dup(struct slice s);

struct slice buf_slice(const struct buf *b);
/* The appending calls change nothing but `overflowed` when the ceiling would be passed. */
bool buf_append(struct buf *b, const void *bytes, size_t len);
bool buf_append_uint(struct buf *b, size_t width, uint64_t value);
bool buf_printf(struct buf *b, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* Room for len more bytes, or NULL. Fill some of it, then add their number to b->len. */
uint8_t *buf_reserve(struct buf *b, size_t len);
/* The contents as a C string, valid until the next change. */
const char *buf_str(struct buf *b);
/* Drops the first len bytes, in constant time. */
void buf_consume(struct buf *b, size_t len);
/* Releases the memory and leaves an empty buf with the same ceiling. */
void buf_free(struct buf *b);
