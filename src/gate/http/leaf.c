#include "gate/http/leaf.h"

#include "base/mem.h"
#include "base/random.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <string.h>

static X509 *authority;
static EVP_PKEY *authority_key, *leaf_key;

/* The most recently used comes first. */
static struct leaf {
    char *host;
    X509 *certificate;
    int64_t issued_at;
} leaves[LEAF_CACHE_SIZE];

static void forget(struct leaf *leaf)
{
    free(leaf->host);
    X509_free(leaf->certificate);
    *leaf = (struct leaf){0};
}

int leaf_set_authority(const char *certificate, const char *key, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(leaves); i++)
        forget(&leaves[i]);
    X509_free(authority);
    EVP_PKEY_free(authority_key);
    EVP_PKEY_free(leaf_key);

    BIO *certificate_text = BIO_new_mem_buf(certificate, -1), *key_text = BIO_new_mem_buf(key, -1);
    authority = PEM_read_bio_X509(certificate_text, NULL, NULL, "");
    authority_key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, "");
    BIO_free(certificate_text);
    BIO_free(key_text);
    bool usable = authority && authority_key && X509_check_private_key(authority, authority_key);
    leaf_key = usable ? EVP_EC_gen("P-256") : NULL;
    ERR_clear_error();
    if (!leaf_key)
        return err_set(e, &ERR_INTERNAL, "the certificate authority and its key cannot be used");
    return 0;
}

static bool set_serial(X509 *certificate)
{
    uint8_t serial[16];
    random_bytes(serial, sizeof serial);
    serial[0] = (serial[0] & 0x7f) | 0x40; /* positive, and with no leading zero */
    return ASN1_STRING_set(X509_get_serialNumber(certificate), serial, sizeof serial);
}

static bool add_to_subject(X509 *certificate, int field, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool set_names(X509 *certificate, const struct host_name *host)
{
    bool fits = strlen(host->text) <= ub_common_name;
    return X509_set_issuer_name(certificate, X509_get_subject_name(authority)) &&
           add_to_subject(certificate, NID_organizationName, "hutch gate") &&
           (!fits || add_to_subject(certificate, NID_commonName, host->text));
}

/* It starts a day early, for a box whose clock is behind. */
static bool set_validity(X509 *certificate, int64_t wall_ms)
{
    time_t now = (time_t)(wall_ms / 1000);
    return X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, &now) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), LEAF_VALID_DAYS, 0, &now);
}

static bool add_extensions(X509 *certificate, const struct host_name *host)
{
    /* A parsed host holds no comma, so it cannot add a name of its own. */
    char name[HOST_MAX + 8];
    snprintf(name, sizeof name, "%s:%s", host->address.family == ADDRESS_NONE ? "DNS" : "IP",
             host->text);
    const struct {
        int nid;
        const char *value;
    } extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
        {NID_subject_alt_name, name},
    };
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, authority, certificate, NULL, NULL, 0);
    bool added = true;
    for (size_t i = 0; i < ARRAY_LEN(extensions) && added; i++) {
        X509_EXTENSION *extension =
            X509V3_EXT_nconf_nid(NULL, &context, extensions[i].nid, extensions[i].value);
        added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

static X509 *issue(const struct host_name *host, int64_t wall_ms)
{
    X509 *certificate = X509_new();
    if (certificate && X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
        set_names(certificate, host) && set_validity(certificate, wall_ms) &&
        X509_set_pubkey(certificate, leaf_key) && add_extensions(certificate, host) &&
        X509_sign(certificate, authority_key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    ERR_clear_error();
    return NULL;
}

static bool is_current(const struct leaf *leaf, const struct host_name *host, int64_t wall_ms)
{
    int64_t age = wall_ms - leaf->issued_at;
    return leaf->host && leaf->certificate && !strcmp(leaf->host, host->text) && age > -HOURS(1) &&
           age < DAYS(LEAF_RENEWED_AFTER_DAYS);
}

X509 *leaf_for(const struct host_name *host, int64_t wall_ms)
{
    if (!leaf_key)
        return NULL;
    size_t i = 0;
    while (i < LEAF_CACHE_SIZE - 1 && leaves[i].host && strcmp(leaves[i].host, host->text))
        i++;
    struct leaf found = leaves[i];
    if (!is_current(&found, host, wall_ms)) {
        forget(&found);
        found = (struct leaf){mem_strdup(host->text), issue(host, wall_ms), wall_ms};
    }
    memmove(leaves + 1, leaves, i * sizeof leaves[0]);
    leaves[0] = found;
    return found.certificate;
}

bool leaf_use(SSL *ssl, const struct host_name *host)
{
    X509 *certificate = leaf_for(host, clock_wall_ms());
    return certificate && SSL_use_cert_and_key(ssl, certificate, leaf_key, NULL, 1) == 1;
}
