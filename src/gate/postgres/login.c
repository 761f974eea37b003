#include "gate/postgres/login.h"

#include "base/mem.h"
#include "base/random.h"
#include "base/text.h"
#include "gate/postgres/messages.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

enum { MD5_SIZE = 16, MD5_HEX_SIZE = 2 * MD5_SIZE + 1 };

static const char MECHANISM[] = "SCRAM-SHA-256";

static bool md5_hex(struct slice first, struct slice second, char out[MD5_HEX_SIZE])
{
    uint8_t digest[MD5_SIZE];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool made = context && EVP_DigestInit(context, EVP_md5()) &&
                EVP_DigestUpdate(context, first.ptr, first.len) &&
                EVP_DigestUpdate(context, second.ptr, second.len) &&
                EVP_DigestFinal(context, digest, NULL);
    EVP_MD_CTX_free(context);
    for (size_t i = 0; made && i < MD5_SIZE; i++)
        snprintf(out + 2 * i, 3, "%02x", digest[i]);
    return made;
}

static bool answer_md5(const char *user, const char *password, struct slice salt, struct buf *body)
{
    char stored[MD5_HEX_SIZE], salted[MD5_HEX_SIZE];
    return salt.len == 4 && md5_hex(slice_str(password), slice_str(user), stored) &&
           md5_hex(slice_str(stored), salt, salted) && buf_printf(body, "md5%s", salted) &&
           buf_append(body, "", 1);
}

static bool begin_scram(struct scram *scram, struct slice mechanisms, struct buf *body)
{
    if (scram->stage != SCRAM_IDLE || !text_list_has(mechanisms, '\0', MECHANISM))
        return false;
    char nonce[37];
    random_hex(nonce, sizeof nonce);
    AUTO_BUF struct buf first = {.max = KIB(1)};
    scram_begin(scram, "", nonce, &first); /* the server takes the user from the start-up message */
    buf_append(body, MECHANISM, sizeof MECHANISM);
    buf_append_uint(body, 4, first.len);
    return buf_append(body, first.data, first.len);
}

static bool make_answer(struct login *login, uint64_t kind, struct slice data, const char *password,
                        struct buf *body)
{
    switch (kind) {
    case PG_AUTH_CLEARTEXT:
        return buf_append(body, password, strlen(password) + 1);
    case PG_AUTH_MD5:
        return answer_md5(login->user, password, data, body);
    case PG_AUTH_SASL:
        return begin_scram(&login->scram, data, body);
    case PG_AUTH_SASL_CONTINUE:
        return scram_prove(&login->scram, slice_str(password), data, body);
    default:
        return false;
    }
}

enum login_status login_answer(struct login *login, struct slice request, const char *password,
                               struct buf *out, const char **why)
{
    uint64_t kind = UINT64_MAX;
    slice_take_uint(&request, 4, &kind);
    *why = "the server did not prove that it knows the password";
    if (kind == PG_AUTH_SASL_FINAL)
        return scram_verify(&login->scram, request) ? LOGIN_GOES_ON : LOGIN_REFUSED;
    bool in_scram = login->scram.stage == SCRAM_BEGUN || login->scram.stage == SCRAM_PROVED;
    if (kind == PG_AUTH_OK)
        return in_scram ? LOGIN_REFUSED : LOGIN_DONE;

    *why = "without TLS only SCRAM-SHA-256 is used, and the server asks for a weaker method";
    if (!login->encrypted && (kind == PG_AUTH_CLEARTEXT || kind == PG_AUTH_MD5))
        return LOGIN_REFUSED;
    *why = "the server asks for a login that hutch cannot make; it can use SCRAM-SHA-256 with up "
           "to 100000 rounds, md5 and password";
    AUTO_BUF struct buf body = {.max = PG_MAX_MESSAGE};
    if (!make_answer(login, kind, request, password, &body))
        return LOGIN_REFUSED;
    pg_put(out, 'p', buf_slice(&body));
    explicit_bzero(body.data, body.len);
    return LOGIN_GOES_ON;
}
