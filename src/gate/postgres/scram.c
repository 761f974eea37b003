#include "gate/postgres/scram.h"

#include "base/mem.h"
#include "base/text.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <string.h>

struct keys {
    uint8_t salted[SCRAM_DIGEST_SIZE], client[SCRAM_DIGEST_SIZE], stored[SCRAM_DIGEST_SIZE],
        server[SCRAM_DIGEST_SIZE], proof[SCRAM_DIGEST_SIZE];
};

void scram_begin(struct scram *s, const char *user, const char *nonce, struct buf *out)
{
    *s = (struct scram){.stage = SCRAM_BEGUN};
    snprintf(s->first, sizeof s->first, "n=%.64s,r=%.64s", user, nonce);
    s->nonce_at = (size_t)(strchr(s->first, ',') - s->first) + strlen(",r=");
    buf_printf(out, "n,,%s", s->first);
}

static bool take_attribute(struct slice *message, const char *label, struct slice *value)
{
    slice_split(message, ',', value);
    return slice_skip(value, label);
}

static bool sign(const uint8_t key[SCRAM_DIGEST_SIZE], struct slice text,
                 uint8_t out[SCRAM_DIGEST_SIZE])
{
    return HMAC(EVP_sha256(), key, SCRAM_DIGEST_SIZE, text.ptr, text.len, out, NULL);
}

static bool derive(struct slice password, struct slice salt, int rounds, struct keys *k)
{
    return PKCS5_PBKDF2_HMAC((const char *)password.ptr, (int)password.len, salt.ptr, (int)salt.len,
                             rounds, EVP_sha256(), SCRAM_DIGEST_SIZE, k->salted) &&
           sign(k->salted, slice_str("Client Key"), k->client) &&
           sign(k->salted, slice_str("Server Key"), k->server) &&
           EVP_Digest(k->client, SCRAM_DIGEST_SIZE, k->stored, NULL, EVP_sha256(), NULL);
}

static bool extends_our_nonce(const struct scram *s, struct slice nonce)
{
    const char *ours = s->first + s->nonce_at;
    struct slice start;
    return slice_take(&nonce, strlen(ours), &start) && slice_equals(start, ours) && nonce.len > 0;
}

bool scram_prove(struct scram *s, struct slice password, struct slice challenge, struct buf *out)
{
    struct slice rest = challenge, nonce, encoded_salt, count;
    AUTO_BUF struct buf salt = {.max = KIB(1)}, transcript = {.max = KIB(4)};
    uint64_t rounds;
    if (s->stage != SCRAM_BEGUN || !take_attribute(&rest, "r=", &nonce) ||
        !take_attribute(&rest, "s=", &encoded_salt) || !take_attribute(&rest, "i=", &count) ||
        !extends_our_nonce(s, nonce) || !text_base64_decode(&salt, encoded_salt) || salt.len == 0 ||
        !slice_to_u64(count, &rounds) || rounds == 0 || rounds > SCRAM_MAX_ROUNDS)
        return false;
    buf_printf(&transcript, "%s,", s->first);
    buf_append(&transcript, challenge.ptr, challenge.len);
    size_t answer_at = transcript.len + 1;
    buf_printf(&transcript, ",c=biws,r="); /* biws is "n,," in base64 */
    buf_append(&transcript, nonce.ptr, nonce.len);

    struct keys k;
    bool made = !transcript.overflowed && derive(password, buf_slice(&salt), (int)rounds, &k) &&
                sign(k.stored, buf_slice(&transcript), k.proof) &&
                sign(k.server, buf_slice(&transcript), s->server_signature);
    if (made) {
        for (size_t i = 0; i < SCRAM_DIGEST_SIZE; i++)
            k.proof[i] ^= k.client[i];
        buf_append(out, transcript.data + answer_at, transcript.len - answer_at);
        buf_printf(out, ",p=");
        text_base64_encode(out, slice_of(k.proof, sizeof k.proof));
        s->stage = SCRAM_PROVED;
    }
    explicit_bzero(&k, sizeof k);
    return made;
}

bool scram_verify(struct scram *s, struct slice verdict)
{
    struct slice encoded;
    AUTO_BUF struct buf signature = {.max = KIB(1)};
    if (s->stage != SCRAM_PROVED || !take_attribute(&verdict, "v=", &encoded) ||
        !text_base64_decode(&signature, encoded) || signature.len != SCRAM_DIGEST_SIZE ||
        CRYPTO_memcmp(signature.data, s->server_signature, SCRAM_DIGEST_SIZE) != 0)
        return false;
    s->stage = SCRAM_VERIFIED;
    return true;
}
