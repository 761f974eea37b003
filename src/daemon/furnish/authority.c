#include "daemon/furnish/authority.h"

#include "base/mem.h"
#include "base/random.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

enum { BACKDATED_DAYS = 7, VALID_DAYS = 20 * 365, COORDINATE_SIZE = 32 };

static int fail(struct err *e, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return err_set(e, &ERR_INTERNAL, "cannot %s: %s", what, reason ? reason : "no reason given");
}

static json_t *base64url(struct slice bytes)
{
    AUTO_JSON json_t *standard = json_base64(bytes);
    AUTO_BUF struct buf text = {.max = KIB(1)};
    for (const char *c = json_string_value(standard); *c && *c != '='; c++)
        buf_printf(&text, "%c", *c == '+' ? '-' : *c == '/' ? '_' : *c);
    return json_string(buf_str(&text));
}

static json_t *coordinate(const EVP_PKEY *key, const char *name)
{
    BIGNUM *number = NULL;
    uint8_t bytes[COORDINATE_SIZE];
    bool ok = EVP_PKEY_get_bn_param(key, name, &number) &&
              BN_bn2binpad(number, bytes, sizeof bytes) == sizeof bytes;
    BN_free(number);
    return ok ? base64url(slice_of(bytes, sizeof bytes)) : NULL;
}

/* Only the members that RFC 7638 hashes, in its order. */
static json_t *public_jwk(const EVP_PKEY *key)
{
    return json_pack("{ss ss so so}", "crv", "P-256", "kty", "EC", "x",
                     coordinate(key, OSSL_PKEY_PARAM_EC_PUB_X), "y",
                     coordinate(key, OSSL_PKEY_PARAM_EC_PUB_Y));
}

static json_t *thumbprint(const EVP_PKEY *key)
{
    AUTO_JSON json_t *jwk = public_jwk(key);
    if (!jwk)
        return NULL;
    AUTO_BUF struct buf text = {.max = KIB(1)};
    json_write(&text, jwk);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    return base64url(slice_of(SHA256(text.data, text.len, digest), sizeof digest));
}

/* Frees the memory BIO. */
static json_t *take_text(BIO *bio, bool written)
{
    char *text = NULL;
    long len = written ? BIO_get_mem_data(bio, &text) : 0;
    json_t *result = len > 0 ? json_stringn(text, (size_t)len) : NULL;
    BIO_free(bio);
    return result;
}

static json_t *key_text(const EVP_PKEY *key)
{
    BIO *bio = BIO_new(BIO_s_mem());
    return take_text(bio, bio && PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL));
}

static bool add_extension(X509 *certificate, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, certificate, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool ok = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return ok;
}

static bool set_names(X509 *certificate, const char *installation)
{
    AUTO_FREE char *common = mem_format("hutch gate %s", installation);
    X509_NAME *name = X509_get_subject_name(certificate);
    return X509_NAME_add_entry_by_txt(name, "O", MBSTRING_UTF8, (uint8_t *)"hutch", -1, -1, 0) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_UTF8, (uint8_t *)common, -1, -1, 0) &&
           X509_set_issuer_name(certificate, name);
}

static bool describe_ca(X509 *certificate, EVP_PKEY *key, const char *installation)
{
    uint64_t serial;
    random_bytes(&serial, sizeof serial);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           set_names(certificate, installation) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
           X509_set_pubkey(certificate, key) &&
           add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
           add_extension(certificate, NID_key_usage, "critical,keyCertSign,cRLSign") &&
           add_extension(certificate, NID_subject_key_identifier, "hash");
}

static json_t *ca_text(EVP_PKEY *key, const char *installation)
{
    X509 *certificate = X509_new();
    BIO *bio = BIO_new(BIO_s_mem());
    bool ok = certificate && bio && describe_ca(certificate, key, installation) &&
              X509_sign(certificate, key, EVP_sha256()) && PEM_write_bio_X509(bio, certificate);
    X509_free(certificate);
    return take_text(bio, ok);
}

json_t *authority_make(struct err *e)
{
    char installation[17];
    random_hex(installation, sizeof installation);
    EVP_PKEY *ca_key = EVP_EC_gen("P-256");
    EVP_PKEY *signing_key = EVP_EC_gen("P-256");
    json_t *authority = NULL;
    if (ca_key && signing_key)
        authority = json_pack("{so so so so ss+}", "ca_certificate", ca_text(ca_key, installation),
                              "ca_key", key_text(ca_key), "signing_key", key_text(signing_key),
                              "key_id", thumbprint(signing_key), "issuer", "hutch:", installation);
    EVP_PKEY_free(ca_key);
    EVP_PKEY_free(signing_key);
    if (!authority)
        fail(e, "make the installation's keys");
    return authority;
}

json_t *authority_jwks(const json_t *authority, struct err *e)
{
    BIO *bio = BIO_new_mem_buf(json_text_at(authority, "signing_key", ""), -1);
    EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, NULL, "") : NULL;
    json_t *jwk = key ? public_jwk(key) : NULL;
    EVP_PKEY_free(key);
    BIO_free(bio);
    if (!jwk) {
        fail(e, "read the installation's signing key");
        return NULL;
    }
    json_object_update_new(jwk, json_pack("{ss ss ss}", "use", "sig", "alg", "ES256", "kid",
                                          json_text_at(authority, "key_id", "")));
    return json_pack("{s[o]}", "keys", jwk);
}
