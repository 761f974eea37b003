/* Who may use a sandbox: whoever has one of its tokens, or a URL that was signed with one. */
#include "daemon/api/e2b/envd.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/preview/preview.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#define ENVD_PORT "49983"
#define INTERPRETER_PORT "49999"

/* Hashes that wrong signatures may cost, in a second and at once. */
enum { MOST_VAIN_TRIES = 100000 };

static int note_user(struct exchange *x, struct slice name, struct err *e)
{
    struct job *job = job_of(x);
    bool valid = slice_to_str(name, job->user, sizeof job->user) && text_is_utf8(name) &&
                 !strchr(job->user, '/');
    return valid ? 0 : err_set(e, &ERR_INVALID, "that cannot be the name of a user");
}

static int note_login(struct exchange *x, struct err *e)
{
    struct slice value = exchange_header(x, "Authorization"), name;
    AUTO_BUF struct buf login = {.max = KIB(1)};
    if (!slice_skip(&value, "Basic "))
        return 0;
    if (!text_base64_decode(&login, value))
        return err_set(e, &ERR_INVALID, "the Authorization header must name a user, in base64");
    value = buf_slice(&login);
    slice_split(&value, ':', &name);
    return note_user(x, name, e);
}

static int admit_by(struct exchange *x, const char *port, const char *header, const char *purpose,
                    struct err *e)
{
    struct slice asked = exchange_header(x, "E2b-Sandbox-Port");
    if (asked.len && !slice_equals(asked, port))
        return err_set(e, &ERR_NO_ROUTE, "that port has no such route");
    AUTO_FREE char *id = slice_dup(exchange_header(x, "E2b-Sandbox-Id"));
    return exchange_admit_token(x, exchange_header(x, header), id, purpose, e);
}

static int admit_by_token(struct exchange *x, struct err *e)
{
    if (admit_by(x, ENVD_PORT, "X-Access-Token", SANDBOX_TOKEN, e) < 0)
        return -1;
    notes_add_token(x->box, exchange_header(x, "X-Access-Token"));
    return 0;
}

int envd_admit(struct exchange *x, struct err *e)
{
    return admit_by_token(x, e) < 0 ? -1 : note_login(x, e);
}

int envd_admit_code(struct exchange *x, struct err *e)
{
    return admit_by(x, INTERPRETER_PORT, "X-Access-Token", SANDBOX_TOKEN, e);
}

/* Clients send only this one there. It is part of a public host name, so it can run no code. */
int envd_admit_context(struct exchange *x, struct err *e)
{
    return admit_by(x, INTERPRETER_PORT, "E2B-Traffic-Access-Token", PREVIEW_ALL_PORTS, e);
}

static const char *parameter_or_empty(const struct exchange *x, const char *name)
{
    const char *value = exchange_parameter(x, name);
    return value ? value : "";
}

static bool read_signature(const struct exchange *x, struct buf *out)
{
    struct slice text = slice_str(parameter_or_empty(x, "signature"));
    if (!slice_skip(&text, "v1_"))
        return false;
    AUTO_FREE char *padded = mem_format("%.*s=", (int)text.len, (const char *)text.ptr);
    return text_base64_decode(out, slice_str(padded)) && out->len == SHA256_DIGEST_LENGTH;
}

static void drop_hash(EVP_MD_CTX **hash)
{
    EVP_MD_CTX_free(*hash);
}

#define AUTO_HASH __attribute__((cleanup(drop_hash)))

/* The signature is a hash of PATH:OPERATION:USER:TOKEN[:EXPIRY], and the URL names no sandbox, so
 * each token is tried. Counts them in *tries. */
static struct notes *find_signer(const struct exchange *x, struct slice signature,
                                 const struct token **found, int64_t *tries)
{
    const char *expiry = exchange_parameter(x, "signature_expiration");
    AUTO_FREE char *before = mem_format("%s:%s:%s:", parameter_or_empty(x, "path"),
                                        strcmp(x->route->method, "GET") == 0 ? "read" : "write",
                                        parameter_or_empty(x, "username"));
    AUTO_FREE char *after = expiry ? mem_format(":%s", expiry) : mem_strdup("");
    AUTO_HASH EVP_MD_CTX *start = EVP_MD_CTX_new();
    AUTO_HASH EVP_MD_CTX *hash = EVP_MD_CTX_new();
    if (!start || !hash || !EVP_DigestInit(start, EVP_sha256()) ||
        !EVP_DigestUpdate(start, before, strlen(before)))
        return NULL;
    for (struct notes *n = NULL; (n = notes_next(n));) {
        for (*found = n->tokens; *found < n->tokens + n->token_count; ++*found, ++*tries) {
            uint8_t digest[SHA256_DIGEST_LENGTH];
            if (EVP_MD_CTX_copy_ex(hash, start) &&
                EVP_DigestUpdate(hash, (*found)->text, strlen((*found)->text)) &&
                EVP_DigestUpdate(hash, after, strlen(after)) &&
                EVP_DigestFinal_ex(hash, digest, NULL) &&
                CRYPTO_memcmp(digest, signature.ptr, sizeof digest) == 0)
                return n;
        }
    }
    return NULL;
}

static int admit_by_signature(struct exchange *x, struct err *e)
{
    static int64_t vain_tries, counted_at;
    int64_t now = clock_steady_ms(), tries = 0;
    vain_tries -= (int64_t)min_u64(vain_tries, (now - counted_at) * (MOST_VAIN_TRIES / 1000));
    counted_at = now;
    if (vain_tries >= MOST_VAIN_TRIES)
        return err_set(e, &ERR_RATE, "too many URLs with wrong signatures are arriving");
    const char *text = exchange_parameter(x, "signature_expiration");
    uint64_t expiry = UINT64_MAX;
    if (text && (strlen(text) > 19 || !slice_to_u64(slice_str(text), &expiry) ||
                 expiry < (uint64_t)clock_wall_ms() / 1000)) {
        err_set(e, &ERR_BAD_TOKEN, "the signature has expired");
        return err_remedy(e, "Ask the sandbox's client for a new URL.");
    }
    AUTO_BUF struct buf signature = {.max = 64};
    const struct token *token = NULL;
    const struct notes *signer = read_signature(x, &signature)
                                     ? find_signer(x, buf_slice(&signature), &token, &tries)
                                     : NULL;
    if (signer)
        return exchange_admit_token(x, slice_str(token->text), signer->box->id, SANDBOX_TOKEN, e);
    vain_tries += tries;
    err_set(e, &ERR_BAD_TOKEN, "the signature is missing or wrong, or its sandbox has ended");
    return err_remedy(e, "Ask the sandbox's client for a new URL.");
}

int envd_admit_file(struct exchange *x, struct err *e)
{
    bool has_token = exchange_header(x, "X-Access-Token").len;
    if ((has_token ? admit_by_token(x, e) : admit_by_signature(x, e)) < 0)
        return -1;
    return note_user(x, slice_str(parameter_or_empty(x, "username")), e);
}

/* A step. It gets the usual timeout at least, where that is allowed, or it might be paused again
 * before the call that woke it is over. */
static int wake(struct exchange *x, struct job *job, struct err *e)
{
    if (job->stage == 0) {
        int64_t ttl = (int64_t)max_u64(sandbox_ttl(x->box), sandbox_usual_ttl(x->box));
        if (job_ask(x, sandbox_renewal(x->box->id, ttl), e) == 0)
            return 0;
    }
    return job_ask(x, (struct call_request){"POST", .path = E2B_BOX "/resume"}, e);
}

int envd_await_sandbox(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    if (job->is_awake)
        return 1;
    if (sandbox_check(x->box, e) < 0)
        return -1;
    if (sandbox_is_paused(x->box) && !sandbox_label(x->box, SANDBOX_AUTO_RESUME)) {
        err_set(e, &ERR_NO_BOX, "sandbox %s is paused", x->box->id);
        return err_remedy(e, "Connect to it first.");
    }
    int outcome = job->call || sandbox_is_paused(x->box) ? wake(x, job, e) : 1;
    job->is_awake = outcome > 0;
    if (job->is_awake)
        job->stage = 0;
    return outcome;
}

bool envd_is_gone(const struct err *e)
{
    return e->kind == &ERR_NO_BOX || e->kind == &ERR_BOX_ENDED;
}

json_t *envd_message(const struct err *e)
{
    if (!envd_is_gone(e))
        return e2b_message(e);
    AUTO_FREE char *text = mem_format("The sandbox was not found: %s", e->cause);
    return json_lossy(slice_str(text));
}
