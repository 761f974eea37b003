/* A connection's first bytes choose the same protocol, and name the same server, however they
 * arrive. */
#include "fuzz.h"

#include "wire/client_hello.h"
#include "wire/opening.h"

static void check_opening(struct slice input, size_t piece)
{
    struct opening_scan scan = {0};
    enum opening verdict = opening_recognise(&scan, slice_of(input.ptr, 0));
    for (size_t len = 0; len < input.len && verdict <= OPENING_PREFACE;) {
        len = min_u64(len + piece, input.len);
        verdict = opening_recognise(&scan, slice_of(input.ptr, len));
    }
    assert(verdict == opening_recognise(&(struct opening_scan){0}, input));
    assert(verdict == opening_recognise(&scan, input));
}

static void check_hello(struct slice input, size_t piece)
{
    struct client_hello whole, early = {0};
    enum client_hello_status status = CLIENT_HELLO_MORE;
    for (size_t len = 0; len < input.len && status == CLIENT_HELLO_MORE;) {
        len = min_u64(len + piece, input.len);
        status = client_hello_read(slice_of(input.ptr, len), &early);
    }
    assert(status == client_hello_read(input, &whole));
    if (status != CLIENT_HELLO_OK)
        return;
    assert(fuzz_same(slice_of(whole.name, whole.name_len), slice_of(early.name, early.name_len)));
    assert(opening_recognise(&(struct opening_scan){0}, input) == OPENING_TLS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = slice_of(data, size);
    check_opening(input, fuzz_piece_size(input));
    check_hello(input, fuzz_piece_size(input));
    return 0;
}
