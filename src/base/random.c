#include "base/random.h"

#include <stdlib.h>
#include <unistd.h>

void random_bytes(void *out, size_t len)
{
    if (getentropy(out, len) < 0)
        abort();
}

void random_hex(char *out, size_t size)
{
    random_bytes(out, size - 1);
    for (size_t i = 0; i < size - 1; i++)
        out[i] = "0123456789abcdef"[out[i] & 15];
    out[size - 1] = '\0';
}
