#include "cli/build/step_key.h"

#include "base/mem.h"

#include <dlfcn.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS(X)                                                                               \
    X(EVP_MD_CTX_new)                                                                              \
    X(EVP_MD_CTX_free) X(EVP_sha256) X(EVP_DigestInit) X(EVP_DigestUpdate) X(EVP_DigestFinal)
#define DECLARE(name) typeof(name) *(name);
#define LOAD(name) &&(crypto.name = dlsym(library, #name))
#define TEXT_OF(number) #number
#define LIBRARY(version) "libcrypto.so." TEXT_OF(version)

static struct {
    FUNCTIONS(DECLARE)
} crypto;

static int load(struct err *e)
{
    static void *library;
    if ((library || (library = dlopen(LIBRARY(OPENSSL_SHLIB_VERSION), RTLD_NOW))) FUNCTIONS(LOAD))
        return 0;
    err_set(e, &ERR_UNSUPPORTED, "cannot load OpenSSL: %s", dlerror());
    return err_remedy(e, "Install the libcrypto that hutch was built with.");
}

int step_key_begin(struct step_key *key, const json_t *description, struct err *e)
{
    step_key_free(key);
    if (load(e) < 0)
        return -1;
    AUTO_FREE char *text = json_dumps(description, JSON_COMPACT | JSON_SORT_KEYS);
    key->state = crypto.EVP_MD_CTX_new();
    if (!text || !key->state || !crypto.EVP_DigestInit(key->state, crypto.EVP_sha256()))
        return err_set(e, &ERR_INTERNAL, "cannot compute SHA-256");
    step_key_add(key, slice_of(text, strlen(text) + 1));
    return 0;
}

void step_key_add(struct step_key *key, struct slice bytes)
{
    if (key->state && !crypto.EVP_DigestUpdate(key->state, bytes.ptr, bytes.len))
        step_key_free(key);
}

int step_key_finish(struct step_key *key, struct err *e)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!key->state || !crypto.EVP_DigestFinal(key->state, digest, NULL))
        return err_set(e, &ERR_INTERNAL, "cannot compute SHA-256");
    for (size_t i = 0; 2 * i + 1 < sizeof key->text; i++)
        snprintf(key->text + 2 * i, 3, "%02x", digest[i]);
    return 0;
}

void step_key_free(struct step_key *key)
{
    if (key->state)
        crypto.EVP_MD_CTX_free(key->state);
    key->state = NULL;
}
