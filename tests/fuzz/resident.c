/* A resident's output gives the same answers however it is split, and each is an object. */
#include "fuzz.h"

#include "daemon/core/resident/hearing.h"

static void listen_to(struct slice input, size_t piece, struct buf *transcript)
{
    struct hearing h;
    hearing_init(&h);
    for (struct slice part; input.len;) {
        slice_take(&input, min_u64(input.len, piece), &part);
        hearing_add_complaint(&h, part);
        for (struct heard heard; part.len && hearing_take(&h, &part, &heard);) {
            assert(!heard.answer || json_is_object(heard.answer));
            buf_printf(transcript, "%s\n", heard.id);
            if (heard.answer)
                json_write(transcript, heard.answer);
            json_decref(heard.answer);
        }
    }
    struct slice last_words = hearing_last_words(&h);
    buf_append(transcript, last_words.ptr, last_words.len);
    hearing_free(&h);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = slice_of(data, size);
    AUTO_BUF struct buf whole = {.max = MIB(1)};
    AUTO_BUF struct buf pieces = {.max = MIB(1)};
    listen_to(input, SIZE_MAX, &whole);
    listen_to(input, fuzz_piece_size(input), &pieces);
    assert(fuzz_same(buf_slice(&whole), buf_slice(&pieces)));
    return 0;
}
