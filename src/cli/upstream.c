#include "cli/upstream.h"

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/variable.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
#define BASE64_AND_SPACE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/= \t\r\n"

enum { MAX_CA_FILE = 2 * 1024 * 1024, MAX_CERTIFICATES = 512 * 1024 };

static const struct {
    const char *member, *variables[4];
} PROXIES[] = {
    {"http_proxy", {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"}},
    {"https_proxy", {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}},
    {"no_proxy", {"no_proxy", "NO_PROXY"}},
};

static void put_proxies(json_t *upstream)
{
    for (size_t i = 0; i < ARRAY_LEN(PROXIES); i++) {
        const char *const *names = PROXIES[i].variables;
        const char *value = NULL;
        for (size_t n = 0; n < ARRAY_LEN(PROXIES[i].variables) && !value; n++)
            value = names[n] ? variable_or(names[n], NULL) : NULL;
        if (value)
            json_object_set_new(upstream, PROXIES[i].member, json_lossy(slice_str(value)));
    }
}

/* Copies whole certificates and nothing else, since a private key may share their file. */
static size_t copy_certificates(const char *text, struct buf *out)
{
    size_t count = 0;
    for (const char *begin; (begin = strstr(text, PEM_BEGIN));) {
        text = begin + strlen(PEM_BEGIN);
        text += strspn(text, BASE64_AND_SPACE);
        if (!text_starts_with(text, PEM_END))
            return 0;
        size_t len = (size_t)(text - begin);
        if (out->len == 0 || !memmem(out->data, out->len, begin, len))
            buf_printf(out, "%.*s" PEM_END "\n", (int)len, begin);
        count++;
    }
    return count;
}

static int add_authorities(const char *what, const char *path, struct buf *out, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MAX_CA_FILE};
    if (input_read_file(path, &text, e) < 0)
        err_set(e, e->kind, "%s: %s", what, e->cause);
    else if (copy_certificates(buf_str(&text), out) == 0)
        err_set(e, &ERR_INVALID, "%s: %s has no certificate, or a damaged one", what, path);
    else
        return 0;
    return err_remedy(e, "Name a PEM file with the authorities that the system does not know.");
}

static bool is_system_bundle(const char *path)
{
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    struct stat given, st;
    for (size_t i = 0; i < ARRAY_LEN(bundles); i++)
        if (stat(bundles[i], &st) == 0)
            return stat(path, &given) == 0 && st.st_dev == given.st_dev &&
                   st.st_ino == given.st_ino;
    return false;
}

static void move_mirrors_authorities(json_t *request, struct buf *out)
{
    const char *preset;
    json_t *mirror;
    json_object_foreach (json_object_get(request, "mirrors"), preset, mirror) {
        copy_certificates(json_text_at(mirror, "ca", ""), out);
        json_object_del(mirror, "ca");
    }
}

int upstream_put(const struct args *args, json_t *request, struct err *e)
{
    AUTO_BUF struct buf certificates = {.max = MAX_CERTIFICATES};
    const char *path = variable_or("SSL_CERT_FILE", NULL);
    if (path && !is_system_bundle(path) &&
        add_authorities("SSL_CERT_FILE", path, &certificates, e) < 0)
        return -1;
    for (size_t cursor = 0; (path = args_next(args, OPT_CA, &cursor));)
        if (add_authorities("--ca", path, &certificates, e) < 0)
            return -1;
    move_mirrors_authorities(request, &certificates);
    if (certificates.overflowed) {
        err_set(e, &ERR_TOO_LARGE, "the certificates to trust are larger than %s in all",
                units_size(certificates.max).text);
        return err_remedy(e, "Keep SSL_CERT_FILE and --ca to those that the system does not know.");
    }
    AUTO_JSON json_t *upstream = json_object();
    put_proxies(upstream);
    if (certificates.len)
        json_object_set_new(upstream, "ca", json_lossy(buf_slice(&certificates)));
    if (json_object_size(upstream))
        json_object_set(request, "upstream", upstream);
    return 0;
}
