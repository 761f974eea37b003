#include "support.h"

#include "gate/http/leaf.h"
#include "gate/http/trust.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#define LABEL "a-label-of-sixty-three-characters-which-is-the-most-one-can-be0"

static const char *read_text(const char *path, char text[4096])
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    text[fread(text, 1, 4095, file)] = '\0';
    fclose(file);
    return text;
}

static void make_authority(char certificate[4096], char key[4096])
{
    assert_shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 99 "
                 "-subj /CN=test -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt "
                 "2>/dev/null");
    read_text("ca.crt", certificate);
    read_text("ca.key", key);
}

static void use_new_authority(char certificate[4096])
{
    char key[4096];
    struct err e;
    make_authority(certificate, key);
    assert_int_equal(leaf_set_authority(certificate, key, &e), 0);
}

static X509 *leaf(const char *name, int64_t wall_ms)
{
    struct host_name host;
    struct err e;
    assert_int_equal(host_parse(slice_str(name), &host, &e), 0);
    X509 *certificate = leaf_for(&host, wall_ms);
    assert_non_null(certificate);
    return certificate;
}

static int verify(X509 *certificate, const char *options)
{
    FILE *file = fopen("leaf.crt", "w");
    assert_true(file && PEM_write_X509(file, certificate));
    fclose(file);
    AUTO_FREE char *command = mem_format("openssl verify -x509_strict -purpose sslserver -CAfile "
                                         "ca.crt %s leaf.crt >/dev/null 2>&1",
                                         options);
    return shell(command);
}

static void a_leaf_is_strictly_valid_for_its_host_alone(void **state)
{
    static const char *const rows[][3] = {
        {"API.Example.", "-verify_hostname api.example", "-verify_hostname x.api.example"},
        {"_a.example", "-verify_hostname _a.example", "-verify_hostname a.example"},
        {LABEL "." LABEL ".example", "-verify_hostname " LABEL "." LABEL ".example",
         "-verify_hostname " LABEL},
        {"192.0.2.7", "-verify_ip 192.0.2.7", "-verify_ip 192.0.2.8"},
        {"[2001:db8::7]", "-verify_ip 2001:db8::7", "-verify_ip 2001:db8::8"},
    };
    char authority[4096];
    use_new_authority(authority);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        X509 *certificate = leaf(rows[i][0], clock_wall_ms());
        assert_int_equal(verify(certificate, rows[i][1]), 0);
        assert_int_not_equal(verify(certificate, rows[i][2]), 0);
        assert_non_null(X509_get0_authority_key_id(certificate));
        assert_non_null(X509_get0_subject_key_id(certificate));
        assert_int_equal(X509_check_ca(certificate), 0);
    }
}

static bool is_same_as(X509 *copy, const char *name, int64_t wall_ms)
{
    return X509_cmp(copy, leaf(name, wall_ms)) == 0;
}

static void a_leaf_is_kept_until_it_is_old_or_crowded_out(void **state)
{
    char authority[4096];
    use_new_authority(authority);
    int64_t now = clock_wall_ms(), renewal = now + DAYS(LEAF_RENEWED_AFTER_DAYS);
    X509 *first = X509_dup(leaf("a.example", now)), *second = X509_dup(leaf("b.example", now));
    for (int i = 0; i < LEAF_CACHE_SIZE; i++) {
        AUTO_FREE char *name = mem_format("host%d.example", i);
        leaf(name, now);
        assert_true(is_same_as(first, "a.example", renewal - 1));
    }
    assert_false(is_same_as(second, "b.example", now));
    assert_false(is_same_as(first, "a.example", renewal));
    /* The clock is put right again. */
    assert_int_equal(verify(leaf("a.example", now), ""), 0);
    X509_free(first);
    X509_free(second);
}

static void nothing_is_issued_with_the_key_of_another_authority(void **state)
{
    char certificate[4096], key[4096], other[4096];
    use_new_authority(certificate);
    make_authority(other, key);
    struct err e = {0};
    assert_int_equal(leaf_set_authority(certificate, key, &e), -1);
    assert_error(e, ERR_INTERNAL, "cannot be used");
    assert_null(leaf_for(&(struct host_name){.text = "a.example"}, clock_wall_ms()));
    assert_int_equal(leaf_set_authority("", "", &e), -1);
}

static bool trusts(const char *extra_pem, X509 *certificate)
{
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    assert_true(X509_STORE_CTX_init(context, trust_store(extra_pem), certificate, NULL));
    bool trusted = X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    return trusted;
}

static void extra_certificates_are_trusted_only_by_who_gave_them(void **state)
{
    char authority[4096];
    use_new_authority(authority);
    trust_prepare();
    X509 *certificate = leaf("a.example", clock_wall_ms());
    for (int i = 0; i < 20; i++) { /* more than are kept */
        AUTO_FREE char *broken =
            mem_format("# %d\n-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n", i);
        AUTO_FREE char *both = mem_format("%s%s", broken, authority);
        assert_true(trusts(both, certificate));
        assert_false(trusts(broken, certificate));
        assert_false(trusts("", certificate));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_leaf_is_strictly_valid_for_its_host_alone),
        scratch_test(a_leaf_is_kept_until_it_is_old_or_crowded_out),
        scratch_test(nothing_is_issued_with_the_key_of_another_authority),
        scratch_test(extra_certificates_are_trusted_only_by_who_gave_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
