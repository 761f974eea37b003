#include "image/pull/transfer.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "image/link.h"
#include "image/pull/headers.h"
#include "wire/no_proxy.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <string.h>

enum {
    TURN_MS = 50,
    MAX_HEAD = 256 * 1024,
    MAX_COMPLAINT = 64 * 1024,
    MAX_AUTHORITIES = 8 * 1024 * 1024,
    LEAST_PROGRESS = 4096, /* in each timeout, so that a trickle counts as a stall */
    RECEIVE_SIZE = 256 * 1024,
};

/* A hashed directory is read one certificate at a time, while each connection parses all of a
 * bundle. */
static bool is_hashed(const char *path)
{
    AUTO_DIR DIR *listing = path ? opendir(path) : NULL;
    for (const char *name; listing && (name = dir_next(listing));)
        if (fnmatch("????????.0", name, 0) == 0)
            return true;
    return false;
}

int client_open(struct client *c, const json_t *upstream, int64_t timeout, struct err *e)
{
    *c = (struct client){.upstream = upstream,
                         .timeout = timeout,
                         .authorities.max = MAX_AUTHORITIES,
                         .warnings = json_array()};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(c->multi = curl_multi_init()))
        return err_set(e, &ERR_INTERNAL, "cannot start libcurl");
    /* A connection for each layer is quicker, and one that stalls takes no other with it. */
    curl_multi_setopt(c->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    const char *extra = json_text_at(upstream, "ca", NULL);
    const curl_version_info_data *built = curl_version_info(CURLVERSION_NOW);
    c->bundle = is_hashed(built->capath) ? NULL : built->cainfo;
    if (extra && c->bundle)
        file_read(AT_FDCWD, c->bundle, &c->authorities);
    if (extra)
        buf_printf(&c->authorities, "\n%s", extra);
    return 0;
}

int client_turn(struct client *c, struct err *e)
{
    int count;
    if (curl_multi_poll(c->multi, NULL, 0, TURN_MS, NULL) != CURLM_OK ||
        curl_multi_perform(c->multi, &count) != CURLM_OK)
        return err_set(e, &ERR_INTERNAL, "libcurl has failed");
    for (CURLMsg *news; (news = curl_multi_info_read(c->multi, &count));) {
        struct transfer *t = NULL;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, (char **)&t);
        t->ended = true;
        t->code = news->data.result;
    }
    bool noticing = clock_steady_ms() < c->notice_ends;
    return link_progress(noticing ? c->notice : c->stage, c->done, c->total, e);
}

void client_close(struct client *c)
{
    curl_multi_cleanup(c->multi);
    buf_free(&c->authorities);
    json_decref(c->warnings);
}

static struct slice trimmed(struct slice text)
{
    while (text.len && (text.ptr[0] == ' ' || text.ptr[0] == '\t'))
        text = slice_of(text.ptr + 1, text.len - 1);
    while (text.len && text.ptr[text.len - 1] <= ' ')
        text.len--;
    return text;
}

static size_t on_header(char *line, size_t one, size_t len, void *context)
{
    (void)one;
    struct transfer *t = context;
    t->head_size += len;
    if (t->head_size > MAX_HEAD) {
        err_set(&t->failure, &ERR_REGISTRY, "the registry's headers are larger than 256 KiB");
        return 0;
    }
    t->client->was_answered = true;
    curl_easy_getinfo(t->easy, CURLINFO_RESPONSE_CODE, &t->status);
    struct slice value = slice_of(line, len), name;
    slice_split(&value, ':', &name);
    value = trimmed(value);
    if (slice_equals_nocase(name, "WWW-Authenticate"))
        buf_printf(&t->challenges, "%.*s,", (int)value.len, (const char *)value.ptr);
    else if (slice_equals_nocase(name, "Content-Range"))
        slice_to_str(value, t->content_range, sizeof t->content_range);
    else if (slice_equals_nocase(name, "Docker-Content-Digest"))
        slice_to_str(value, t->content_digest, sizeof t->content_digest);
    else if (slice_equals_nocase(name, "Warning") && t->heeds_warnings)
        warnings_parse(value, t->client->warnings);
    return len;
}

static size_t on_body(char *bytes, size_t one, size_t len, void *context)
{
    (void)one;
    struct transfer *t = context;
    if (t->status != 200 && t->status != 206)
        return buf_append(&t->complaint, bytes, len) ? len : 0;
    if (len && t->take(t, slice_of(bytes, len), &t->failure) < 0)
        return 0;
    t->received += len;
    t->since_mark += len;
    if (t->since_mark >= LEAST_PROGRESS) {
        t->since_mark = 0;
        t->marked_at = clock_steady_ms();
    }
    return len;
}

/* A name can resolve to anything, so the address is judged too. */
static curl_socket_t on_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)purpose;
    struct transfer *t = context;
    struct address address = {.family = to->family == AF_INET ? ADDRESS_V4 : ADDRESS_V6};
    const uint8_t *given = (const uint8_t *)to + offsetof(struct curl_sockaddr, addr);
    if (to->family == AF_INET)
        memcpy(address.bytes, given + offsetof(struct sockaddr_in, sin_addr), 4);
    else
        memcpy(address.bytes, given + offsetof(struct sockaddr_in6, sin6_addr), 16);
    if (address_classify(&address) != ADDRESS_FORBIDDEN)
        return socket(to->family, to->socktype | SOCK_CLOEXEC, (int)to->protocol);
    err_set(&t->failure, &ERR_REGISTRY, "no pull may go to %s", address_format(&address).text);
    return CURL_SOCKET_BAD;
}

static void add_header(struct transfer *t, const char *name, const char *value)
{
    AUTO_FREE char *line = value ? mem_format("%s: %s", name, value) : NULL;
    if (line)
        t->headers = curl_slist_append(t->headers, line);
}

static const char *choose_proxy(const json_t *upstream, const struct origin *to)
{
    if (no_proxy_covers(json_text_at(upstream, "no_proxy", ""), &to->host, to->port))
        return "";
    return json_text_at(upstream, to->tls ? "https_proxy" : "http_proxy", "");
}

/* The scheme is origin_parse()'s to restrict, since no redirect is followed here. */
static bool set_route(struct transfer *t, const struct transfer_request *request)
{
    CURL *easy = t->easy;
    const struct buf *authorities = &t->client->authorities;
    struct curl_blob pem = {authorities->data, authorities->len, CURL_BLOB_NOCOPY};
    const char *proxy = choose_proxy(t->client->upstream, request->origin);
    t->proxied = *proxy;
    return !(curl_easy_setopt(easy, CURLOPT_URL, request->url) ||
             curl_easy_setopt(easy, CURLOPT_PROXY, proxy) ||
             curl_easy_setopt(easy, CURLOPT_NOPROXY, "") ||
             curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) ||
             curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
             curl_easy_setopt(easy, CURLOPT_CAINFO, t->client->bundle) ||
             (pem.len && (curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &pem) ||
                          curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO_BLOB, &pem))) ||
             curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_socket) ||
             curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, t));
}

static bool set_exchange(struct transfer *t, const struct transfer_request *request)
{
    CURL *easy = t->easy;
    AUTO_FREE char *range = mem_format("bytes=%" PRIu64 "-", request->offset);
    add_header(t, "Accept", request->accept);
    add_header(t, "Authorization", request->authorization);
    add_header(t, "Range", request->offset ? range : NULL);
    return !(curl_easy_setopt(easy, CURLOPT_HTTPHEADER, t->headers) ||
             (request->form && curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->form)) ||
             curl_easy_setopt(easy, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION) ||
             curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
             curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_SIZE) ||
             curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, t->detail) ||
             curl_easy_setopt(easy, CURLOPT_PRIVATE, t) ||
             curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header) ||
             curl_easy_setopt(easy, CURLOPT_HEADERDATA, t) ||
             curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body) ||
             curl_easy_setopt(easy, CURLOPT_WRITEDATA, t));
}

int transfer_start(struct transfer *t, struct client *c, const struct transfer_request *request,
                   struct err *e)
{
    transfer_drop(t);
    *t = (struct transfer){.take = t->take,
                           .context = t->context,
                           .challenges.max = MAX_HEAD,
                           .complaint.max = MAX_COMPLAINT,
                           .client = c,
                           .heeds_warnings = request->heeds_warnings,
                           .easy = curl_easy_init(),
                           .marked_at = clock_steady_ms()};
    if (!t->easy || !set_route(t, request) || !set_exchange(t, request) ||
        curl_multi_add_handle(c->multi, t->easy) != CURLM_OK)
        return err_set(e, &ERR_INTERNAL, "libcurl lacks something that a pull needs");
    return 0;
}

bool transfer_has_ended(struct transfer *t)
{
    if (!t->ended && clock_steady_ms() - t->marked_at > t->client->timeout) {
        curl_multi_remove_handle(t->client->multi, t->easy);
        t->ended = true;
        t->code = CURLE_OPERATION_TIMEDOUT;
    }
    return t->ended;
}

const char *transfer_location(const struct transfer *t)
{
    char *url = NULL;
    curl_easy_getinfo(t->easy, CURLINFO_REDIRECT_URL, &url);
    return t->status / 100 == 3 ? url : NULL;
}

int64_t transfer_retry_after_ms(const struct transfer *t)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(t->easy, CURLINFO_RETRY_AFTER, &seconds);
    return seconds > 0 ? SECONDS(min_u64((uint64_t)seconds, INT32_MAX)) : 0;
}

long transfer_tunnel_status(const struct transfer *t)
{
    long status = 0;
    curl_easy_getinfo(t->easy, CURLINFO_HTTP_CONNECTCODE, &status);
    return status;
}

void transfer_drop(struct transfer *t)
{
    if (t->easy)
        curl_multi_remove_handle(t->client->multi, t->easy);
    curl_easy_cleanup(t->easy);
    curl_slist_free_all(t->headers);
    t->easy = NULL;
    t->headers = NULL;
    buf_free(&t->challenges);
    buf_free(&t->complaint);
}
