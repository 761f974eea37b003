#include "daemon/core/access/tokens.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/door/vault.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <string.h>

/* A token is the id of its key, or this, and then a MAC. */
#define NO_KEY "000000000000"

enum { MAC_SIZE = 16 };

int token_make(const struct caller *caller, const char *box_id, const char *purpose,
               struct token *out, struct err *e)
{
    const json_t *authority = vault_authority(e);
    if (!authority)
        return -1;
    const char *secret = json_text_at(authority, "signing_key", "");
    const char *key_id = caller->key ? caller->key->id : NO_KEY;
    AUTO_FREE char *subject = mem_format("token\n%s\n%s\n%s", key_id, purpose, box_id);
    uint8_t mac[EVP_MAX_MD_SIZE];
    if (!*secret || !HMAC(EVP_sha256(), secret, (int)strlen(secret), (const uint8_t *)subject,
                          strlen(subject), mac, NULL))
        return err_set(e, &ERR_INTERNAL, "a token could not be made");
    AUTO_BUF struct buf text = {.max = sizeof out->text};
    buf_printf(&text, "%s", key_id);
    text_hex_encode(&text, slice_of(mac, MAC_SIZE));
    slice_to_str(buf_slice(&text), out->text, sizeof out->text);
    return 0;
}

int token_check(struct slice text, const char *box_id, const char *purpose, struct caller *out,
                struct err *e)
{
    struct token wanted;
    char key_id[KEY_ID_SIZE];
    if (text.len == sizeof wanted.text - 1 &&
        slice_to_str(slice_of(text.ptr, KEY_ID_SIZE - 1), key_id, sizeof key_id)) {
        struct key *key = key_find(key_id);
        const struct caller maker = {key ? key->principal : owner_principal, key};
        if (token_make(&maker, box_id, purpose, &wanted, e) < 0)
            return -1;
        if (CRYPTO_memcmp(wanted.text, text.ptr, text.len) == 0) {
            *out = maker;
            return 0;
        }
    }
    return err_set(e, &ERR_BAD_TOKEN, "the token is missing or wrong, or its key is revoked");
}
