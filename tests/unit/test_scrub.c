#include "support.h"

#include "base/text.h"
#include "gate/inspect/scrub.h"

#define AUTO_SCRUBBER __attribute__((cleanup(scrub_free)))

static uint32_t next_random(uint32_t *seed, uint32_t below)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 16) % below;
}

static void assert_scrubbed(struct scrubber *scrubber, const char *text, const char *expected)
{
    for (size_t cut = 0; cut <= strlen(text); cut++) {
        AUTO_BUF struct buf out = {.max = KIB(1)};
        assert_true(scrub_feed(scrubber, slice_of(text, cut), &out));
        assert_true(scrub_feed(scrubber, slice_str(text + cut), &out));
        assert_true(scrub_flush(scrubber, &out));
        assert_string_equal(buf_str(&out), expected);
    }
}

static void a_secret_is_masked_wherever_the_stream_is_split(void **state)
{
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    scrub_add(&scrubber, slice_str("sk-12345"));
    scrub_add(&scrubber, slice_str("345-and-on"));
    assert_scrubbed(&scrubber, "sk-1234 sk-1234", "sk-1234 sk-1234");
    assert_false(scrubber.has_masked);
    assert_scrubbed(&scrubber, "sk-12345", "********");
    assert_scrubbed(&scrubber, "sk-sk-12345sk-12345.", "sk-****************.");
    assert_scrubbed(&scrubber, "<sk-12345-and-on>", "<***************>");
    assert_true(scrubber.has_masked);
}

static void only_what_could_begin_a_secret_is_held_back(void **state)
{
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    AUTO_BUF struct buf out = {.max = KIB(1)};
    scrub_add_spellings(&scrubber, slice_str("sk-live-12345"));
    scrub_feed(&scrubber, slice_str("data: sk-li"), &out);
    assert_string_equal(buf_str(&out), "data: ");
    scrub_feed(&scrubber, slice_str("ke\n\n"), &out);
    assert_string_equal(buf_str(&out), "data: sk-like\n\n");
}

static void what_is_held_back_does_not_tell_a_good_guess_from_a_bad_one(void **state)
{
    static const char secret[] = "sk-live-12345";
    for (size_t len = 3; len < strlen(secret); len++) {
        for (size_t right = 2; right <= len; right++) {
            AUTO_SCRUBBER struct scrubber scrubber = {0};
            AUTO_BUF struct buf out = {.max = KIB(1)};
            scrub_add_spellings(&scrubber, slice_str(secret));
            AUTO_FREE char *guess =
                mem_format("x=%.*s%.*s", (int)right, secret, (int)(len - right), "############");
            scrub_feed(&scrubber, slice_str(guess), &out);
            assert_string_equal(buf_str(&out), "x=");
        }
    }
}

static void what_follows_a_flush_is_still_masked(void **state)
{
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    AUTO_BUF struct buf out = {.max = KIB(1)};
    scrub_add(&scrubber, slice_str("sk-live-12345"));
    scrub_feed(&scrubber, slice_str("sk-"), &out);
    scrub_flush(&scrubber, &out);
    scrub_feed(&scrubber, slice_str("live"), &out);
    scrub_feed(&scrubber, slice_str("-12345."), &out);
    assert_string_equal(buf_str(&out), "sk-**********.");
}

static void a_short_secret_is_left_alone(void **state)
{
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    scrub_add_spellings(&scrubber, slice_str("a/b/c/d"));
    assert_int_equal(scrubber.count, 0);
    scrub_add_spellings(&scrubber, slice_str("a/b/c/de"));
    assert_scrubbed(&scrubber, "a/b/c/de", "********");
}

static void escaped_spellings_are_found(void **state)
{
    static const char *const spellings[] = {
        "a%2Fb%2B%22%3Cc%3D%3D",
        "a%2fb%2b%22%3cc%3d%3d",
        "a/b%2B%22%3Cc%3D%3D",
        "a/b+\\\"<c==",
        "a\\/b+\\\"<c==",
        "a/b+\\\"\\u003cc==",
        "a/b+\\\"\\u003cc\\u003d\\u003d",
    };
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    scrub_add_spellings(&scrubber, slice_str("a/b+\"<c=="));
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        assert_true(scrub_finds(&scrubber, slice_str(spellings[i])));
    assert_false(scrub_finds(&scrubber, slice_str("a%2Fb%2B%22%3Cd%3D%3D")));
}

static void a_secret_is_found_at_any_offset_within_base64(void **state)
{
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    scrub_add_spellings(&scrubber, slice_str("sk-12345"));
    for (int shape = 0; shape < 32; shape++) {
        AUTO_BUF struct buf plain = {.max = 64};
        AUTO_BUF struct buf encoded = {.max = 128};
        bool is_secret = shape < 16;
        buf_printf(&plain, "%.*s%s%.*s", shape % 4, "user", is_secret ? "sk-12345" : "sk-12045",
                   shape / 4 % 4, "\xff\xff\xff");
        text_base64_encode(&encoded, buf_slice(&plain));
        assert_int_equal(scrub_finds(&scrubber, buf_slice(&encoded)), is_secret);
    }
}

static void a_rotated_secret_is_forgotten_only_between_matches(void **state)
{
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    AUTO_BUF struct buf out = {.max = KIB(1)};
    scrub_add(&scrubber, slice_str("first-value"));
    scrub_add(&scrubber, slice_str("old-value"));
    scrub_add(&scrubber, slice_str("second-value"));
    scrub_feed(&scrubber, slice_str("second-"), &out);
    scrub_keep_first(&scrubber, 1);
    scrub_feed(&scrubber, slice_str("value old-value first-value."), &out);
    assert_string_equal(buf_str(&out), "************ old-value ***********.");
}

/* Two letters make texts that overlap themselves and each other all the time. */
static void it_agrees_with_the_obvious_search(void **state)
{
    uint32_t seed = 1;
    size_t matches = 0;
    for (int round = 0; round < 2000; round++) {
        uint8_t text[300], expected[sizeof text];
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = expected[i] = next_random(&seed, 2 + round % 8) ? 'a' : 'b';
        AUTO_SCRUBBER struct scrubber scrubber = {0};
        for (int n = 0; n < 3; n++) {
            struct slice needle = slice_of(text + next_random(&seed, 250), 8 + round % 20);
            scrub_add(&scrubber, needle);
            for (size_t at = 0; at + needle.len <= sizeof text; at++) {
                if (memcmp(text + at, needle.ptr, needle.len) == 0) {
                    memset(expected + at, '*', needle.len);
                    matches++;
                }
            }
        }
        AUTO_BUF struct buf out = {.max = sizeof text};
        for (struct slice in = slice_of(text, sizeof text), piece; in.len;) {
            slice_take(&in, min_u64(in.len, next_random(&seed, 1 + round % 90 + 1)), &piece);
            assert_true(scrub_feed(&scrubber, piece, &out));
        }
        assert_true(scrub_flush(&scrubber, &out));
        assert_slice(buf_slice(&out), slice_of(expected, sizeof expected));
    }
    assert_true(matches > 6000);
}

/* A quadratic search would not finish. */
static void the_longest_secret_in_its_worst_stream(void **state)
{
    AUTO_BUF struct buf run = {.max = SCRUB_MOST};
    append_repeated(&run, "a", SCRUB_MOST);
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    scrub_add(&scrubber, buf_slice(&run));
    run.data[SCRUB_MOST - 1] = 'b';
    scrub_add(&scrubber, buf_slice(&run));
    AUTO_BUF struct buf out = {.max = MIB(32)};
    for (size_t fed = 0; fed < out.max; fed += SCRUB_PIECE)
        assert_true(scrub_feed(&scrubber, slice_of(run.data, SCRUB_PIECE), &out));
    assert_true(scrub_flush(&scrubber, &out));
    assert_int_equal(out.len, out.max);
    assert_null(memchr(out.data, 'a', out.len));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_masked_wherever_the_stream_is_split),
        cmocka_unit_test(only_what_could_begin_a_secret_is_held_back),
        cmocka_unit_test(what_is_held_back_does_not_tell_a_good_guess_from_a_bad_one),
        cmocka_unit_test(what_follows_a_flush_is_still_masked),
        cmocka_unit_test(a_short_secret_is_left_alone),
        cmocka_unit_test(escaped_spellings_are_found),
        cmocka_unit_test(a_secret_is_found_at_any_offset_within_base64),
        cmocka_unit_test(a_rotated_secret_is_forgotten_only_between_matches),
        cmocka_unit_test(it_agrees_with_the_obvious_search),
        cmocka_unit_test(the_longest_secret_in_its_worst_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
