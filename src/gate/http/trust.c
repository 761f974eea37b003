#include "gate/http/trust.h"

#include "base/mem.h"
#include "gate/http/tls.h"

#include <dirent.h>
#include <fnmatch.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>
#include <unistd.h>

enum { MAX_STORES = 16 };

/* The places below, and where their links lead. */
const char *const TLS_TRUST_PATHS[] = {
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
    "/etc/ca-certificates",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/var/lib/ca-certificates",
    NULL,
};

static const char *const DIRECTORIES[] = {
    "/etc/ssl/certs",
    "/etc/pki/ca-trust/extracted/pem/directory-hash",
};

static const char *const BUNDLES[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/var/lib/ca-certificates/ca-bundle.pem",
};

/* A hashed directory is read one certificate at a time, while a bundle must be parsed whole. */
static const char *system_directory, *system_bundle;

/* The most recently used comes first. */
static struct kept_store {
    char *extra_pem;
    X509_STORE *store;
} stores[MAX_STORES];

static bool is_hashed(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(directory)) && fnmatch("????????.0", entry->d_name, 0) != 0)
        continue;
    bool found = entry != NULL;
    closedir(directory);
    return found;
}

void trust_prepare(void)
{
    for (size_t i = 0; i < ARRAY_LEN(DIRECTORIES) && !system_directory; i++)
        if (is_hashed(DIRECTORIES[i]))
            system_directory = DIRECTORIES[i];
    for (size_t i = 0; i < ARRAY_LEN(BUNDLES) && !system_bundle; i++)
        if (access(BUNDLES[i], R_OK) == 0)
            system_bundle = BUNDLES[i];
}

/* One that cannot be read is left out, which can only make a verification fail. */
static void add_certificates(X509_STORE *store, const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    for (int left = 0; text && BIO_pending(text) != left;) {
        left = BIO_pending(text);
        X509 *certificate = PEM_read_bio_X509_AUX(text, NULL, NULL, "");
        if (certificate)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
    }
    BIO_free(text);
}

static X509_STORE *make_store(const char *extra_pem)
{
    X509_STORE *store = X509_STORE_new();
    if (!store)
        return NULL;
    if (system_directory)
        X509_STORE_load_path(store, system_directory);
    else if (system_bundle)
        X509_STORE_load_file(store, system_bundle);
    add_certificates(store, extra_pem);
    ERR_clear_error();
    return store;
}

X509_STORE *trust_store(const char *extra_pem)
{
    size_t i = 0;
    while (i < MAX_STORES - 1 && stores[i].store && strcmp(stores[i].extra_pem, extra_pem))
        i++;
    struct kept_store found = stores[i];
    if (!found.store || strcmp(found.extra_pem, extra_pem)) {
        X509_STORE_free(found.store);
        free(found.extra_pem);
        found = (struct kept_store){mem_strdup(extra_pem), make_store(extra_pem)};
    }
    memmove(stores + 1, stores, i * sizeof stores[0]);
    stores[0] = found;
    return found.store;
}
