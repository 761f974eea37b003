/* mem.h: allocation and small arithmetic helpers.
 * Every allocation is bounded by its caller, so running out of memory ends the process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ARRAY_LEN(a) (sizeof(a) / sizeof((a)[0]))
#define KIB(n) ((uint64_t)(n) << 10)
#define MIB(n) ((uint64_t)(n) << 20)
#define GIB(n) ((uint64_t)(n) << 30)
#define AUTO_FREE __attribute__((cleanup(mem_drop)))

void *mem_zalloc(size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((returns_nonnull));
char *mem_format(const char *fmt, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* Frees the pointer that its argument points to, and clears it. */
void mem_drop(void *pointer_to_pointer);

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
