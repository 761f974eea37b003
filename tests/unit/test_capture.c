#include "support.h"

#include "base/capture.h"

static void head_and_tail_are_kept_however_the_output_is_split(void **state)
{
    const size_t half = CAPTURE_HALF;
    const size_t sizes[] = {0, 1, half, half + 1, 2 * half, 2 * half + 1, 5 * half + 3};
    const size_t pieces[] = {97, half - 1, half, half + 1, SIZE_MAX};
    AUTO_FREE uint8_t *output = mem_zalloc(6 * half);
    for (size_t i = 0; i < 6 * half; i++)
        output[i] = (uint8_t)(i % 251);
    for (size_t i = 0; i < ARRAY_LEN(sizes) * ARRAY_LEN(pieces); i++) {
        size_t size = sizes[i / ARRAY_LEN(pieces)], piece = pieces[i % ARRAY_LEN(pieces)];
        struct capture c = {0};
        for (size_t at = 0; at < size; at += min_u64(piece, size - at))
            capture_add(&c, slice_of(output + at, min_u64(piece, size - at)));
        size_t head = min_u64(size, half), tail = min_u64(size - head, half);
        assert_slice(buf_slice(&c.head), slice_of(output, head));
        assert_slice(buf_slice(&c.tail), slice_of(output + size - tail, tail));
        assert_int_equal(c.dropped, size - head - tail);
        capture_free(&c);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(head_and_tail_are_kept_however_the_output_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
