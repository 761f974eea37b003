#include "gate/inspect/identity.h"

#include "base/mem.h"
#include "base/random.h"
#include "base/text.h"
#include "gate/inspect/exchange.h"
#include "gate/inspect/notes.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>

enum { COORDINATE_SIZE = 32, TOKENS_KEPT = 64 };

static struct {
    EVP_PKEY *key;
    json_t *header, *issuer;
} signer;

int identity_take_keys(const json_t *keys, struct err *e)
{
    const char *key_id = json_text_at(keys, "key_id", NULL);
    const char *issuer = json_text_at(keys, "issuer", NULL);
    BIO *pem = BIO_new_mem_buf(json_text_at(keys, "signing_key", ""), -1);
    EVP_PKEY *key = pem ? PEM_read_bio_PrivateKey(pem, NULL, NULL, "") : NULL;
    BIO_free(pem);
    ERR_clear_error();
    if (!key || !key_id || !issuer || !EVP_PKEY_is_a(key, "EC") ||
        EVP_PKEY_get_bits(key) != 8 * COORDINATE_SIZE) {
        EVP_PKEY_free(key);
        return err_set(e, &ERR_INTERNAL, "the key for identity tokens cannot be read");
    }
    EVP_PKEY_free(signer.key);
    json_decref(signer.header);
    json_decref(signer.issuer);
    signer.key = key;
    signer.header = json_pack("{s:s,s:s,s:s}", "alg", "ES256", "typ", "JWT", "kid", key_id);
    signer.issuer = json_string(issuer);
    return 0;
}

static void append_base64url(struct buf *out, struct slice bytes)
{
    size_t start = out->len;
    text_base64_encode(out, bytes);
    while (out->len > start && out->data[out->len - 1] == '=')
        out->len--;
    for (uint8_t *c = out->data + start; c < out->data + out->len; c++)
        *c = *c == '+' ? '-' : *c == '/' ? '_' : *c;
}

static void append_json(struct buf *out, const json_t *value)
{
    AUTO_BUF struct buf text = {.max = out->max};
    json_write(&text, value);
    append_base64url(out, buf_slice(&text));
    out->overflowed |= text.overflowed || !value;
}

/* OpenSSL signs in DER; a JWT has the two numbers side by side. */
static bool sign(struct slice text, uint8_t out[2 * COORDINATE_SIZE])
{
    uint8_t der[2 * COORDINATE_SIZE + 16];
    size_t len = sizeof der;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool made = context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, signer.key) == 1 &&
                EVP_DigestSign(context, der, &len, text.ptr, text.len) == 1;
    EVP_MD_CTX_free(context);
    const uint8_t *next = der;
    ECDSA_SIG *pair = made ? d2i_ECDSA_SIG(NULL, &next, (long)len) : NULL;
    made = pair && BN_bn2binpad(ECDSA_SIG_get0_r(pair), out, COORDINATE_SIZE) > 0 &&
           BN_bn2binpad(ECDSA_SIG_get0_s(pair), out + COORDINATE_SIZE, COORDINATE_SIZE) > 0;
    ECDSA_SIG_free(pair);
    ERR_clear_error();
    return made;
}

static json_t *describe_claims(const struct box *box, const char *audience, json_int_t now)
{
    char unique[33];
    random_hex(unique, sizeof unique);
    return json_pack("{s:O,s:s,s:s,s:I,s:I,s:I,s:s,s:s,s:s?,s:s?,s:s?}", "iss", signer.issuer,
                     "sub", box->id, "aud", audience, "iat", now, "nbf", now - IDENTITY_SKEW_S,
                     "exp", now + IDENTITY_LIFE_S, "jti", unique, "box", box->id, "session",
                     box->session, "workflow", box->workflow, "principal", box->principal);
}

static bool issue(const struct box *box, const char *audience, int64_t now)
{
    AUTO_JSON json_t *claims = describe_claims(box, audience, now);
    AUTO_BUF struct buf token = {.max = KIB(8)};
    append_json(&token, signer.header);
    buf_append(&token, ".", 1);
    append_json(&token, claims);
    uint8_t signature[2 * COORDINATE_SIZE];
    if (!sign(buf_slice(&token), signature))
        return false;
    buf_append(&token, ".", 1);
    append_base64url(&token, slice_of(signature, sizeof signature));
    if (token.overflowed)
        return false;
    json_t *note = json_pack("{s:s,s:I}", "token", buf_str(&token), "at", (json_int_t)now);
    notes_set(box, "identity", audience, note, TOKENS_KEPT);
    return true;
}

const char *identity_token(const struct box *box, const struct host_name *audience, int64_t now)
{
    const json_t *note = notes_get(box, "identity", audience->text);
    int64_t age = now - json_integer_at(note, "at");
    bool is_fresh = note && age >= 0 && age < IDENTITY_REUSE_S;
    if (!is_fresh && (!signer.key || !issue(box, audience->text, now)))
        return NULL;
    return json_text_at(notes_get(box, "identity", audience->text), "token", NULL);
}
