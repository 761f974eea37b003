/* Wherever a kernel's output is split, the same text and the same marks come out of it. */
#include "fuzz.h"

#include "wire/cell.h"

#define NONCE "n0"

/* Appends the parts that can be taken, with a letter round each mark. */
static void take_all(struct buf *pending, struct buf *out)
{
    struct slice rest = buf_slice(pending), content;
    for (enum cell_part part; (part = cell_take(&rest, NONCE, &content));) {
        assert(part != CELL_TEXT || content.len > 0);
        assert(part == CELL_TEXT || !content.len || !memchr(content.ptr, '\n', content.len));
        if (part != CELL_TEXT)
            buf_printf(out, "<%c", part);
        buf_append(out, content.ptr, content.len);
        if (part != CELL_TEXT)
            buf_printf(out, ">");
    }
    buf_consume(pending, pending->len - rest.len);
}

static void read_in_pieces(struct slice input, size_t piece_size, struct buf *out)
{
    AUTO_BUF struct buf pending = {.max = input.len + 1};
    for (struct slice piece; input.len;) {
        slice_take(&input, input.len < piece_size ? input.len : piece_size, &piece);
        buf_append(&pending, piece.ptr, piece.len);
        take_all(&pending, out);
    }
    buf_append(out, pending.data, pending.len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf whole = {.max = 2 * size + 1}, split = {.max = 2 * size + 1};
    read_in_pieces(slice_of(data, size), size, &whole);
    read_in_pieces(slice_of(data, size), size ? 1 + data[0] % 7 : 1, &split);
    assert(whole.len == split.len &&
           (!whole.len || memcmp(whole.data, split.data, whole.len) == 0));
    return 0;
}
