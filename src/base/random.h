/* random.h: unpredictable bytes and names. */
#pragma once

#include <stddef.h>

/* At most 256 bytes. */
void random_bytes(void *out, size_t len);
/* size - 1 lowercase hexadecimal digits (at most 256) and a NUL. */
void random_hex(char *out, size_t size);
