/* What a box is not to see of a request, and what a browser is not to get of its answer. */
#include "daemon/api/preview/preview.h"

#include "base/mem.h"
#include "wire/url.h"

#include <string.h>

/* Under TLS the prefix keeps a neighbour in the same domain from planting one. */
static const char *cookie_start(const struct exchange *x)
{
    return port_is_secure(x) ? "__Host-" PREVIEW_TOKEN "=" : PREVIEW_TOKEN "=";
}

struct slice preview_query_token(const struct exchange *x)
{
    struct slice query = x->head->target, path, name, value;
    slice_split(&query, '?', &path);
    while (url_next_parameter(&query, &name, &value))
        if (slice_equals(name, PREVIEW_TOKEN))
            return value;
    return slice_str("");
}

bool preview_next_cookie_token(const struct exchange *x, struct slice *cookies, struct slice *token)
{
    while (cookies->len) {
        slice_split(cookies, ';', token);
        *token = http_trim(*token);
        if (slice_skip(token, cookie_start(x)))
            return true;
    }
    return false;
}

/* Appends the items of a list but those that start with `ours`. */
static void put_others(struct buf *out, struct slice list, char separator, const char *ours,
                       const char *lead)
{
    for (struct slice item; list.len;) {
        slice_split(&list, separator, &item);
        struct slice rest = http_trim(item);
        if (slice_skip(&rest, ours))
            continue;
        buf_printf(out, "%s%.*s", lead, (int)item.len, (const char *)item.ptr);
        lead = separator == ';' ? ";" : "&";
    }
}

void preview_put_target(const struct exchange *x, struct buf *out)
{
    struct slice query = x->head->target, path = query;
    bool has_token = preview_query_token(x).len > 0;
    if (has_token)
        slice_split(&query, '?', &path);
    buf_append(out, path.ptr, path.len);
    if (has_token)
        put_others(out, query, '&', PREVIEW_TOKEN "=", "?");
}

char *preview_cookie(const struct exchange *x, struct slice token)
{
    return mem_format("%s%.*s; Path=/; HttpOnly; SameSite=Lax%s", cookie_start(x), (int)token.len,
                      (const char *)token.ptr, port_is_secure(x) ? "; Secure" : "");
}

static bool is_one_of(struct slice name, const char *const *names)
{
    while (*names && !slice_equals_nocase(name, *names))
        names++;
    return *names;
}

static void put_text(struct buf *out, struct slice name, const char *value)
{
    http_put_header(out, (struct http_header){name, http_trim(slice_str(value))});
}

/* Development servers refuse a Host that they do not know, but all know *.localhost. */
static bool poses_as_localhost(const struct exchange *x)
{
    return strcmp(x->peer->port->domain, "localhost") != 0;
}

void preview_put_request(const struct exchange *x, const struct preview_address *to,
                         struct buf *out)
{
    static const char *const dropped[] = {"Connection",
                                          "Keep-Alive",
                                          "Expect",
                                          "Hutch-Token",
                                          "E2B-Traffic-Access-Token",
                                          "X-Daytona-Preview-Token",
                                          "X-Forwarded-Host",
                                          "X-Forwarded-Proto",
                                          "Proxy-Authorization",
                                          NULL};
    const struct http_head *head = x->head;
    struct slice host = exchange_header(x, "Host");
    AUTO_FREE char *inner = mem_format("http://localhost:%u", to->port);
    buf_printf(out, "%.*s ", (int)head->method.len, (const char *)head->method.ptr);
    preview_put_target(x, out);
    buf_printf(out, " HTTP/1.%d\r\n", head->minor_version);
    for (const struct http_header *h = head->headers; h < head->headers + head->header_count; h++) {
        AUTO_BUF struct buf cookies = {.max = HTTP_MAX_HEAD};
        if (slice_equals_nocase(h->name, "Cookie")) {
            put_others(&cookies, h->value, ';', cookie_start(x), "");
            if (cookies.len)
                put_text(out, h->name, buf_str(&cookies));
        } else if (poses_as_localhost(x) && slice_equals_nocase(h->name, "Host")) {
            put_text(out, h->name, inner + strlen("http://"));
        } else if (poses_as_localhost(x) && slice_equals_nocase(h->name, "Origin") &&
                   port_is_origin(h->value, host)) {
            put_text(out, h->name, inner);
        } else if (!is_one_of(h->name, dropped)) {
            http_put_header(out, *h);
        }
    }
    http_put_header(out, (struct http_header){slice_str("X-Forwarded-Host"), host});
    buf_printf(out, "X-Forwarded-Proto: %s\r\nConnection: %s\r\n\r\n",
               port_is_secure(x) ? "https" : "http",
               exchange_header(x, "Upgrade").len ? "Upgrade" : "close");
}

/* Such a cookie would reach the previews of other boxes. */
static bool is_for_a_domain(struct slice cookie)
{
    struct slice attribute, name;
    for (slice_split(&cookie, ';', &attribute); cookie.len;) {
        slice_split(&cookie, ';', &attribute);
        slice_split(&attribute, '=', &name);
        if (slice_equals_nocase(http_trim(name), "Domain"))
            return true;
    }
    return false;
}

/* Leaves the path of a URL that names the box's own server, in either scheme: a server may have
 * believed X-Forwarded-Proto. */
static bool skip_inner_origin(struct slice *url, uint16_t port)
{
    AUTO_FREE char *authority = mem_format("localhost:%u", port);
    return (slice_skip(url, "http://") || slice_skip(url, "https://")) &&
           slice_skip(url, authority) &&
           (!url->len || url->ptr[0] == '/' || url->ptr[0] == '?' || url->ptr[0] == '#');
}

void preview_put_response(const struct exchange *x, const struct preview_address *to,
                          const struct http_head *head, struct buf *out)
{
    static const char *const dropped[] = {"Connection", "Keep-Alive", "Alt-Svc", "Clear-Site-Data",
                                          NULL};
    buf_printf(out, "HTTP/1.1 %d %.*s\r\n", head->status, (int)head->reason.len,
               (const char *)head->reason.ptr);
    for (const struct http_header *h = head->headers; h < head->headers + head->header_count; h++) {
        struct slice rest = h->value;
        if (slice_equals_nocase(h->name, "Location") && skip_inner_origin(&rest, to->port)) {
            AUTO_FREE char *outer =
                mem_format("%s%.*s", port_origin_of(x).text, (int)rest.len, (const char *)rest.ptr);
            put_text(out, h->name, outer);
        } else if (!is_one_of(h->name, dropped) &&
                   !(slice_equals_nocase(h->name, "Set-Cookie") && is_for_a_domain(h->value))) {
            http_put_header(out, *h);
        }
    }
    if (head->status >= 200) {
        buf_append(out, x->headers.data, x->headers.len);
        buf_printf(out, "Connection: close\r\n");
    } else if (head->status == 101) {
        buf_printf(out, "Connection: Upgrade\r\n");
    }
    buf_printf(out, "\r\n");
}
