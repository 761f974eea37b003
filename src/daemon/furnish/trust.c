/* A box's bundle keeps what it has, and gains ours. Its other stores, and a bundle where it has
 * none, are made from the host's. */
#include "daemon/furnish/furnishing.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/furnish/anchors.h"
#include "wire/own_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HASHED_DIR "/etc/ssl/certs"
#define NSS_DIR FURNISH_USER_HOME "/.pki/nssdb"

enum { MAX_HASHED = 8, CACHE_SIZE = 4 };

/* Debian's, Fedora's, and Arch's or Alpine's. */
static const char *const BUNDLES[] = {FURNISH_BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt",
                                      "/etc/ssl/cert.pem", NULL};
static const char *const JAVA_STORES[] = {"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts",
                                          NULL};

/* For the tools that bring their own list of authorities. */
static const char *const BUNDLE_VARIABLES[] = {
    "SSL_CERT_FILE",       "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE",  "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",   "DENO_CERT",
};

/* For those that would otherwise read the system's, where that cannot be changed. */
static const char *const MORE_BUNDLE_VARIABLES[] = {"GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
                                                    "PIP_CERT"};
#define OWN_JAVA_STORE FURNISH_OWN_DIR "/cacerts"

static struct cached {
    char *inputs;
    struct furnishing made;
} cache[CACHE_SIZE];

static const char *first_readable(const char *const *paths)
{
    while (*paths && access(*paths, R_OK) < 0)
        paths++;
    return *paths;
}

/* In the host image the guest follows no link, so those on the way are resolved here. */
static int add_resolved(struct furnishing *out, const char *directory, const char *name,
                        struct slice content, struct err *e)
{
    AUTO_FREE char *real = out->for_image ? NULL : realpath(directory, NULL);
    bool is_usable = real && text_path_is_within(real, "/etc");
    AUTO_FREE char *path = mem_format("%s%s", is_usable ? real : directory, name);
    return furnishing_add(out, path, content, e);
}

static int add_part(struct furnishing *out, const char *path, struct slice content, size_t offset,
                    struct err *e)
{
    if (furnishing_add(out, path, content, e) < 0)
        return -1;
    furnishing_last(out)->placing = GUEST_PLACE_PART;
    furnishing_last(out)->offset = offset;
    return 0;
}

/* `bundle` is the host's. */
static int add_bundles(struct furnishing *out, struct buf *bundle, const struct anchors *own,
                       struct err *e)
{
    buf_printf(bundle, "\n");
    size_t offset = bundle->len;
    for (size_t i = 0; i < own->count; i++)
        anchor_write_pem(bundle, own->der[i]);
    if (bundle->overflowed)
        return err_set(e, &ERR_TOO_LARGE, "the certificates to trust are over %d bytes",
                       ANCHORS_MAX_BYTES);
    if (out->only_home)
        return furnishing_add(out, furnishing_bundle(out), buf_slice(bundle), e);
    if (add_part(out, FURNISH_BUNDLE, buf_slice(bundle), offset, e) < 0)
        return -1;
    /* Where that is absent, tools also read a bundle by another name. */
    const char *system = first_readable(BUNDLES);
    for (const char *const *path = BUNDLES + 1; *path; path++) {
        if (!out->for_image && *path != system)
            continue;
        size_t skipped = out->for_image ? offset : 0;
        if (add_part(out, *path, slice_of(bundle->data + skipped, bundle->len - skipped),
                     offset - skipped, e) < 0)
            return -1;
        furnishing_last(out)->if_present = true;
    }
    return 0;
}

/* OpenSSL looks for HASH.0, HASH.1 and so on, until one is missing. */
static int add_hashed(struct furnishing *out, const unsigned long *hashes, size_t index,
                      struct slice der, struct err *e)
{
    unsigned suffix = 0;
    for (; !out->for_image; suffix++) {
        AUTO_FREE char *path = mem_format(HASHED_DIR "/%08lx.%u", hashes[index], suffix);
        if (access(path, F_OK) < 0)
            break;
    }
    for (size_t i = 0; i < index; i++)
        suffix += hashes[i] == hashes[index];
    AUTO_FREE char *name = mem_format("/%08lx.%u", hashes[index], suffix);
    AUTO_BUF struct buf pem = {.max = ANCHORS_MAX_BYTES};
    buf_printf(&pem, OWN_BEGIN ".\n");
    anchor_write_pem(&pem, der);
    buf_printf(&pem, OWN_END "\n");
    return add_resolved(out, HASHED_DIR, name, buf_slice(&pem), e);
}

static int refuse_extra(struct err *e)
{
    err_set(e, &ERR_INVALID, "upstream.ca holds a broken certificate, or more than %d",
            ANCHORS_MAX);
    return err_remedy(e, "Check the PEM files that SSL_CERT_FILE and your package managers name.");
}

/* This is also where each certificate is checked. */
static int add_hashed_directory(struct furnishing *out, const struct anchors *own, struct err *e)
{
    unsigned long hashes[MAX_HASHED];
    for (size_t i = 0; i < own->count; i++) {
        X509 *certificate = anchor_parse(own->der[i]);
        if (!certificate)
            return refuse_extra(e);
        unsigned long hash = X509_subject_name_hash(certificate);
        X509_free(certificate);
        if (i >= MAX_HASHED || out->only_home)
            continue;
        hashes[i] = hash;
        if (add_hashed(out, hashes, i, own->der[i], e) < 0)
            return -1;
    }
    return 0;
}

static int add_java_store(struct furnishing *out, const struct anchors *system,
                          const struct anchors *own, struct err *e)
{
    const char *path = first_readable(JAVA_STORES);
    AUTO_BUF struct buf existing = {.max = ANCHORS_MAX_BYTES};
    AUTO_BUF struct buf store = {.max = 3 * ANCHORS_MAX_BYTES};
    if (!out->for_image && (!path || file_read(AT_FDCWD, path, &existing) < 0))
        return 0;
    anchors_write_java(&store, buf_slice(&existing), system, own);
    if (!out->for_image)
        return add_resolved(out, path, "", buf_slice(&store), e);
    if (out->only_home)
        return out->java_home ? furnishing_add(out, OWN_JAVA_STORE, buf_slice(&store), e) : 0;
    AUTO_FREE char *in_home = out->java_home && out->java_home[0] == '/'
                                  ? mem_format("%.1024s/lib/security/cacerts", out->java_home)
                                  : NULL;
    const char *const places[] = {JAVA_STORES[0], in_home};
    for (size_t i = 0; i < ARRAY_LEN(places) && places[i]; i++) {
        if (furnishing_add(out, places[i], buf_slice(&store), e) < 0)
            return -1;
        furnishing_last(out)->if_present = true;
    }
    return 0;
}

static int add_nss_store(struct furnishing *out, const struct anchors *own, struct err *e)
{
    AUTO_BUF struct buf store = {.max = 2 * ANCHORS_MAX_BYTES};
    /* With keys from an earlier run, NSS would want the trust to be signed by them. */
    if (anchors_write_nss(&store, own, e) < 0 ||
        furnishing_add(out, NSS_DIR "/key4.db", slice_str(""), e) < 0)
        return -1;
    return furnishing_add(out, NSS_DIR "/cert9.db", buf_slice(&store), e);
}

static int build(const char *ca_certificate, const char *extra_ca, struct furnishing *out,
                 struct err *e)
{
    AUTO_BUF struct buf bundle = {.max = ANCHORS_MAX_BYTES};
    const char *path = first_readable(BUNDLES);
    if (path && file_read(AT_FDCWD, path, &bundle) < 0)
        return err_sys(e, "read %s", path);
    AUTO_ANCHORS struct anchors system = {0};
    AUTO_ANCHORS struct anchors own = {0};
    anchors_read(&system, buf_slice(&bundle), NULL);
    if (!anchors_read(&own, slice_str(ca_certificate), NULL) || own.count != 1)
        return err_set(e, &ERR_INTERNAL, "the installation's CA certificate is damaged");
    if (!anchors_read(&own, slice_str(extra_ca), &system))
        return refuse_extra(e);
    /* An image may lack what the host knows already. */
    AUTO_ANCHORS struct anchors all = {0};
    if (out->for_image && (!anchors_read(&all, slice_str(ca_certificate), NULL) ||
                           !anchors_read(&all, slice_str(extra_ca), NULL)))
        return refuse_extra(e);
    if (add_hashed_directory(out, &own, e) < 0 ||
        add_bundles(out, &bundle, out->for_image ? &all : &own, e) < 0 ||
        add_java_store(out, &system, &own, e) < 0)
        return -1;
    return add_nss_store(out, &own, e);
}

static int64_t version_of(const char *path)
{
    struct stat st;
    return path && stat(path, &st) == 0 ? st.st_ctim.tv_sec * 1000000000 + st.st_ctim.tv_nsec : 0;
}

static const struct furnishing *find_or_build(const char *ca_certificate, const char *extra_ca,
                                              const struct furnishing *like, struct err *e)
{
    static size_t oldest;
    AUTO_FREE char *inputs = mem_format(
        "%lld %lld %d %d %s %s%s", (long long)version_of(first_readable(BUNDLES)),
        (long long)version_of(first_readable(JAVA_STORES)), like->for_image, like->only_home,
        like->java_home ? like->java_home : "", ca_certificate, extra_ca);
    for (size_t i = 0; i < CACHE_SIZE; i++)
        if (cache[i].inputs && strcmp(cache[i].inputs, inputs) == 0)
            return &cache[i].made;
    struct cached *entry = &cache[oldest];
    mem_drop(&entry->inputs);
    furnishing_free(&entry->made);
    entry->made.for_image = like->for_image;
    entry->made.only_home = like->only_home;
    entry->made.java_home = like->java_home;
    if (build(ca_certificate, extra_ca, &entry->made, e) < 0)
        return NULL;
    entry->inputs = mem_strdup(inputs);
    oldest = (oldest + 1) % CACHE_SIZE;
    return &entry->made;
}

int furnish_trust(const char *ca_certificate, const char *extra_ca, struct furnishing *out,
                  struct err *e)
{
    const struct furnishing *made = find_or_build(ca_certificate, extra_ca ? extra_ca : "", out, e);
    if (!made)
        return -1;
    for (size_t i = 0; i < made->file_count; i++) {
        const struct furnished_file *file = &made->files[i];
        if (furnishing_add(out, file->path, buf_slice(&file->content), e) < 0)
            return -1;
        furnishing_last(out)->placing = file->placing;
        furnishing_last(out)->offset = file->offset;
        furnishing_last(out)->if_present = file->if_present;
    }
    for (size_t i = 0; i < ARRAY_LEN(BUNDLE_VARIABLES); i++)
        furnishing_set(out, BUNDLE_VARIABLES[i], furnishing_bundle(out));
    for (size_t i = 0; out->only_home && i < ARRAY_LEN(MORE_BUNDLE_VARIABLES); i++)
        furnishing_set(out, MORE_BUNDLE_VARIABLES[i], furnishing_bundle(out));
    if (out->only_home && out->java_home)
        furnishing_set(out, "JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=" OWN_JAVA_STORE);
    return 0;
}
