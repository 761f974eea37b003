#include "support.h"

#include "base/clock.h"
#include "base/units.h"

#include <signal.h>

struct spelling {
    const char *text;
    uint64_t value;
};

static void sizes_are_powers_of_1024(void **state)
{
    const struct spelling allowed[] = {
        {"0", 0},        {"4096", 4096},   {"7b", 7},      {"512m", MIB(512)},  {"2G", GIB(2)},
        {"2gb", GIB(2)}, {"2GiB", GIB(2)}, {"1 Ki", 1024}, {"1.5G", MIB(1536)}, {"1t", GIB(1024)},
    };
    static const char *const refused[] = {"",      "G",   "-1",   "+1",       " 1",
                                          "1 ",    "1.",  ".5G",  "1e3",      "0x10",
                                          "2gigs", "1G1", "1,5G", "99999999T"};
    uint64_t bytes;
    struct err e = {0};
    for (size_t i = 0; i < ARRAY_LEN(allowed); i++) {
        assert_int_equal(units_parse_size("--disk", allowed[i].text, &bytes, &e), 0);
        assert_int_equal(bytes, allowed[i].value);
    }
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        assert_int_equal(units_parse_size("--disk", refused[i], &bytes, &e), -1);
        assert_error(e, ERR_INVALID, "--disk");
    }
}

static void durations_run_from_large_units_to_small(void **state)
{
    const struct spelling allowed[] = {
        {"0", 0},           {"90", 90000},     {"250ms", 250},     {"90s", 90000},
        {"0.3", 300},       {"1.5h", 5400000}, {"1h30m", 5400000}, {"7d", DAYS(7)},
        {"1m1s1ms", 61001}, {"1.001s", 1001},
    };
    static const char *const refused[] = {"",     "s",  "-1s", "1h30", "30m1h",
                                          "1s1s", "1w", "1h ", "inf",  "999999999999d"};
    int64_t ms;
    struct err e = {0};
    for (size_t i = 0; i < ARRAY_LEN(allowed); i++) {
        assert_int_equal(units_parse_duration("--ttl", allowed[i].text, &ms, &e), 0);
        assert_int_equal(ms, allowed[i].value);
    }
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        assert_int_equal(units_parse_duration("--ttl", refused[i], &ms, &e), -1);
        assert_error(e, ERR_INVALID, "--ttl");
    }
}

static void signals_go_by_name_or_number(void **state)
{
    static const char *const allowed[] = {"TERM", "sigterm", "15"};
    static const char *const refused[] = {"", "SIG", "0", "-15", "65", "TERMS", "4294967311"};
    struct err e = {0};
    for (size_t i = 0; i < ARRAY_LEN(allowed); i++) {
        int number = 0;
        assert_int_equal(units_parse_signal("signal", allowed[i], &number, &e), 0);
        assert_int_equal(number, SIGTERM);
    }
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        int number;
        assert_int_equal(units_parse_signal("signal", refused[i], &number, &e), -1);
        assert_error(e, ERR_INVALID, "not a signal");
    }
}

static void values_are_printed_briefly(void **state)
{
    assert_string_equal(units_size(0).text, "0B");
    assert_string_equal(units_size(MIB(256)).text, "256M");
    assert_string_equal(units_size(MIB(1536)).text, "1.5G");
    assert_string_equal(units_size(UINT64_MAX).text, "16E");
    assert_string_equal(units_duration(250).text, "250ms");
    assert_string_equal(units_duration(HOURS(1)).text, "1h");
    assert_string_equal(units_duration(5405000).text, "1h30m");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(durations_run_from_large_units_to_small),
        cmocka_unit_test(signals_go_by_name_or_number),
        cmocka_unit_test(values_are_printed_briefly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
