/* The input is a Content-Type, a line end and a body, which has the same parts however it arrives.
 */
#include "fuzz.h"

#include "wire/multipart.h"

static void read_body(struct multipart m, struct slice body, size_t piece, struct buf *log)
{
    AUTO_BUF struct buf pending = {.max = body.len};
    enum multipart_event event = MULTIPART_MORE;
    while (event != MULTIPART_FAILED && event != MULTIPART_END) {
        struct slice content;
        if (event == MULTIPART_MORE && !body.len)
            break;
        if (event == MULTIPART_MORE) {
            assert(pending.len <= MULTIPART_MAX_HEAD);
            slice_take(&body, min_u64(piece, body.len), &content);
            buf_append(&pending, content.ptr, content.len);
        }
        struct slice in = buf_slice(&pending);
        event = multipart_take(&m, &in, &content, &(struct err){0});
        if (event == MULTIPART_CONTENT)
            buf_append(log, content.ptr, content.len);
        else if (event == MULTIPART_PART)
            buf_printf(log, "<%s|%d|%s>", m.name, m.has_filename, m.filename);
        else if (event != MULTIPART_MORE)
            buf_printf(log, "<%d>", event);
        buf_consume(&pending, pending.len - in.len);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice body = slice_of(data, size), type;
    struct multipart m;
    if (!slice_split(&body, '\n', &type) || multipart_start(&m, type, &(struct err){0}) < 0)
        return 0;
    AUTO_BUF struct buf whole = {.max = MIB(1)}, in_pieces = {.max = MIB(1)};
    read_body(m, body, body.len, &whole);
    read_body(m, body, fuzz_piece_size(body), &in_pieces);
    assert(whole.len == in_pieces.len);
    assert(!whole.len || fuzz_same(buf_slice(&whole), buf_slice(&in_pieces)));
    return 0;
}
