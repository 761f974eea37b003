#include "support.h"

#include "wire/address.h"

static void assert_kind(const char *list, enum address_kind kind)
{
    struct slice rest = slice_str(list), text;
    for (bool more = true; more;) {
        more = slice_split(&rest, ' ', &text);
        struct address address;
        if (!address_parse(text, &address) || address_classify(&address) != kind)
            fail_msg("%.*s is not of kind %d", (int)text.len, text.ptr, kind);
    }
}

static void ranges_end_where_they_should(void **state)
{
    assert_kind("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 "
                "128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 "
                "192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 "
                "2001:200:: 2600::1 3fff:ffff::",
                ADDRESS_PUBLIC);
    assert_kind("10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 169.254.0.1 169.254.255.255 "
                "172.16.0.0 172.31.255.255 192.0.0.1 192.88.99.1 192.168.0.0 192.168.255.255 "
                "198.18.0.0 198.19.255.255 240.0.0.0 255.255.255.254 fc00:: fdff::1 fe80::1 "
                "fec0::1 100::1 1fff:: 4000:: 2001:1ff::",
                ADDRESS_PRIVATE);
    assert_kind("127.0.0.0 127.0.0.1 127.255.255.255 ::1 0:0:0:0:0:0:0:1", ADDRESS_LOOPBACK);
}

static void documentation_ranges_count_as_public(void **state)
{
    assert_kind("192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1", ADDRESS_PUBLIC);
}

static void metadata_and_non_unicast_addresses_are_forbidden(void **state)
{
    assert_kind("169.254.169.254 169.254.169.252 169.254.170.2 169.254.170.23 169.254.0.23 "
                "169.254.42.42 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 "
                "FD00:EC2::23 fd20:ce::254 fd00:42::42 fd00:a9fe:a9fe::1 fd00:c1::a9fe:a9fe "
                "fe80::a9fe:a9fe 0.0.0.0 0.1.2.3 224.0.0.1 239.255.255.255 255.255.255.255 :: "
                "ff02::1",
                ADDRESS_FORBIDDEN);
    assert_int_equal(address_classify(&(struct address){0}), ADDRESS_FORBIDDEN);
}

static void ipv4_inside_ipv6_is_never_public_and_hides_no_metadata(void **state)
{
    assert_kind("::ffff:192.0.2.1 ::192.0.2.1 ::ffff:0:192.0.2.1 64:ff9b::192.0.2.1 "
                "64:ff9b:1::192.0.2.1 2002:c000:201:: 2001::3fff:fdfe ::ffff:127.0.0.1",
                ADDRESS_PRIVATE);
    assert_kind("::ffff:169.254.169.254 ::ffff:a9fe:a9fe ::a9fe:a9fe ::ffff:0:a9fe:a9fe "
                "64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe:: 2001::5601:5601 "
                "::ffff:0.0.0.0",
                ADDRESS_FORBIDDEN);
}

static void a_mapped_address_is_its_ipv4_one(void **state)
{
    struct address mapped, plain, other;
    assert_true(address_parse(slice_str("::ffff:127.0.0.1"), &mapped));
    assert_true(address_parse(slice_str("127.0.0.1"), &plain));
    assert_true(address_parse(slice_str("64:ff9b::127.0.0.1"), &other));
    assert_false(address_equals(&mapped, &plain));
    mapped = address_unmapped(&mapped);
    assert_true(address_equals(&mapped, &plain));
    other = address_unmapped(&other);
    assert_string_equal(address_format(&other).text, "64:ff9b::7f00:1");
}

static void only_the_usual_spellings_parse(void **state)
{
    static const char *const odd[] = {"",         "1.2.3",    "01.2.3.4", "1.2.3.256", "0x1.2.3.4",
                                      "1.2.3.4 ", "1.2.3.4.", "[::1]",    "fe80::1%1", ":::"};
    struct address address;
    for (size_t i = 0; i < ARRAY_LEN(odd); i++)
        assert_false(address_parse(slice_str(odd[i]), &address));
    assert_false(address_parse(BYTES("1.2.3.4\0"), &address));
    assert_true(address_parse(slice_str("2001:DB8:0::01"), &address));
    assert_string_equal(address_format(&address).text, "2001:db8::1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_end_where_they_should),
        cmocka_unit_test(documentation_ranges_count_as_public),
        cmocka_unit_test(metadata_and_non_unicast_addresses_are_forbidden),
        cmocka_unit_test(ipv4_inside_ipv6_is_never_public_and_hides_no_metadata),
        cmocka_unit_test(a_mapped_address_is_its_ipv4_one),
        cmocka_unit_test(only_the_usual_spellings_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
