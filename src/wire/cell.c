#include "wire/cell.h"

#include "base/mem.h"

#include <string.h>

static bool may_be_mark(struct slice at, const char *nonce)
{
    return at.ptr[0] == CELL_MARK &&
           memcmp(at.ptr + 1, nonce, min_u64(at.len - 1, strlen(nonce))) == 0;
}

/* How many bytes at the end are the start of a character that is not whole. */
static size_t unfinished(struct slice text)
{
    for (size_t back = 1; back <= 3 && back <= text.len; back++) {
        uint8_t byte = text.ptr[text.len - back];
        if ((byte & 0xc0) != 0x80)
            return byte >= 0xc0 && back < (byte >= 0xf0 ? 4U : byte >= 0xe0 ? 3U : 2U) ? back : 0;
    }
    return 0;
}

enum cell_part cell_take(struct slice *in, const char *nonce, struct slice *content)
{
    size_t len = 0;
    while (len < in->len && !may_be_mark(slice_of(in->ptr + len, in->len - len), nonce))
        len++;
    len -= len == in->len ? unfinished(*in) : 0;
    if (len > 0)
        return slice_take(in, len, content) ? CELL_TEXT : CELL_MORE;
    struct slice rest = *in, start;
    if (!slice_take(&rest, 1 + strlen(nonce) + 1, &start) || !slice_split(&rest, '\n', content))
        return CELL_MORE;
    *in = rest;
    uint8_t letter = start.ptr[start.len - 1];
    return letter == CELL_BEGINS || letter == CELL_ENDS ? (enum cell_part)letter : CELL_SAYS;
}
