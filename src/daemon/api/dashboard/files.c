/* The files of web/, which are compiled in. */
#include "daemon/api/dashboard/dashboard.h"

#include "base/mem.h"

#include <string.h>

struct web_file {
    const char *name;
    const uint8_t *bytes;
    size_t len;
};

#include "daemon/api/dashboard/web.inc"

static const char POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *media_type(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".mjs", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < ARRAY_LEN(types); i++)
        if (strcmp(ending, types[i][0]) == 0)
            return types[i][1];
    return "text/plain; charset=utf-8";
}

int dashboard_serve_file(struct exchange *x, struct err *e)
{
    const char *name = x->name ? x->name : "index.html";
    for (const struct web_file *file = WEB_FILES; file->name; file++) {
        if (strcmp(file->name, name) != 0)
            continue;
        x->is_own_page = true;
        exchange_add_header(x, "Content-Security-Policy", POLICY);
        exchange_add_header(x, "Cross-Origin-Opener-Policy", "same-origin");
        exchange_add_header(x, "Cross-Origin-Resource-Policy", "same-origin");
        exchange_add_header(x, "Referrer-Policy", "same-origin");
        return exchange_reply_bytes(x, 200, media_type(name), slice_of(file->bytes, file->len));
    }
    err_set(e, &ERR_NO_ROUTE, "the dashboard has no such file");
    return err_remedy(e, "It starts at " DASHBOARD_PATH ".");
}
