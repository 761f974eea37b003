#include "cluster/api/transport.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "cluster/api/plugin.h"
#include "json/json.h"

#include <stdlib.h>
#include <string.h>

enum {
    REREAD_MS = 30 * 1000,
    CONNECT_MS = 5 * 1000,
    KEEPALIVE_SECONDS = 10,
    MAX_RETRY_AFTER_SECONDS = 60,
    KEPT_CONNECTIONS = 24,
};

static CURLM *multi;
static struct task clockwork;
static struct credentials credentials;
static bool was_rejected, was_unanswered; /* since the credentials were last looked at */

static void collect_ended(void)
{
    int left;
    for (CURLMsg *news; (news = curl_multi_info_read(multi, &left));) {
        struct exchange *x = NULL;
        curl_off_t seconds = 0;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, (char **)&x);
        curl_easy_getinfo(x->easy, CURLINFO_RESPONSE_CODE, &x->status);
        curl_easy_getinfo(x->easy, CURLINFO_RETRY_AFTER, &seconds);
        x->retry_after =
            seconds > 0 ? SECONDS(min_u64((uint64_t)seconds, MAX_RETRY_AFTER_SECONDS)) : 0;
        x->code = news->data.result;
        x->ended = true;
        was_rejected |= x->status == 401 || (x->status == 403 && plugin_trouble());
        was_unanswered |= x->status == 0;
        task_wake(x->owner);
    }
}

static void act(curl_socket_t fd, int readiness)
{
    int running;
    curl_multi_socket_action(multi, fd, readiness, &running);
    collect_ended();
}

static void on_time(void *unused)
{
    (void)unused;
    act(CURL_SOCKET_TIMEOUT, 0);
}

static void on_ready(evutil_socket_t fd, short what, void *unused)
{
    (void)unused;
    act(fd, (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static int on_timer_change(CURLM *from, long ms, void *unused)
{
    (void)from, (void)unused;
    task_wake_in(&clockwork, ms);
    return 0;
}

static int on_socket_change(CURL *easy, curl_socket_t fd, int wanted, void *unused, void *old)
{
    (void)easy, (void)unused;
    if (old)
        event_free(old);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *event = event_new(loop_base(), fd, (short)(what | EV_PERSIST), on_ready, NULL);
    if (!event)
        abort();
    event_add(event, NULL);
    curl_multi_assign(multi, fd, event);
    return 0;
}

int transport_open(struct credentials *given, struct err *e)
{
    credentials = *given;
    *given = (struct credentials){0};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(multi = curl_multi_init()))
        return err_set(e, &ERR_INTERNAL, "cannot start libcurl");
    task_init(&clockwork, on_time, NULL);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket_change);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    return 0;
}

const char *transport_server(void)
{
    return credentials.server;
}

static size_t on_body(char *bytes, size_t one, size_t len, void *context)
{
    (void)one;
    struct exchange *x = context;
    curl_easy_getinfo(x->easy, CURLINFO_RESPONSE_CODE, &x->status);
    task_wake(x->owner);
    return buf_append(&x->received, bytes, len) ? len : 0;
}

static void refresh_credentials(void)
{
    struct err e;
    if ((was_rejected || was_unanswered || clock_steady_ms() - credentials.read_at > REREAD_MS) &&
        credentials_read(&credentials, &e) < 0)
        log_line("%s", e.cause);
    plugin_renew(&credentials, was_rejected);
    was_rejected = was_unanswered = false;
}

static void add_headers(struct exchange *x)
{
    /* Only its first word, so that a file cannot add a header. */
    const char *token = credentials.token.bytes.len ? buf_str(&credentials.token.bytes) : "";
    AUTO_FREE char *authorization =
        mem_format("Authorization: Bearer %.*s", (int)strcspn(token, " \t\r\n"), token);
    x->headers = curl_slist_append(NULL, "Accept: application/json");
    x->headers = curl_slist_append(x->headers, "Expect:");
    if (x->body)
        x->headers = curl_slist_append(x->headers, "Content-Type: application/json");
    if (*token)
        x->headers = curl_slist_append(x->headers, authorization);
}

static CURLcode set_pem(CURL *easy, CURLoption option, const struct credential *pem)
{
    struct curl_blob blob = {pem->bytes.data, pem->bytes.len, CURL_BLOB_COPY};
    return blob.len ? curl_easy_setopt(easy, option, &blob) : CURLE_OK;
}

/* A cluster's own authority takes the place of the system's. HTTP/1.1, so that a connection which
 * stalls takes only one exchange with it. */
static bool set_route(CURL *easy, const char *url)
{
    bool has_authority = credentials.authority.bytes.len > 0;
    return !(curl_easy_setopt(easy, CURLOPT_URL, url) ||
             curl_easy_setopt(easy, CURLOPT_PROXY, "") ||
             curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
             curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
             (has_authority && (curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) ||
                                curl_easy_setopt(easy, CURLOPT_CAPATH, NULL))) ||
             set_pem(easy, CURLOPT_CAINFO_BLOB, &credentials.authority) ||
             set_pem(easy, CURLOPT_SSLCERT_BLOB, &credentials.certificate) ||
             set_pem(easy, CURLOPT_SSLKEY_BLOB, &credentials.key) ||
             curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS) ||
             curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) ||
             curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS) ||
             curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS / 3));
}

static bool set_request(struct exchange *x, int64_t patience)
{
    CURL *easy = x->easy;
    add_headers(x);
    return !((x->body && curl_easy_setopt(easy, CURLOPT_POSTFIELDS, x->body)) ||
             curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, x->method) ||
             curl_easy_setopt(easy, CURLOPT_HTTPHEADER, x->headers) ||
             curl_easy_setopt(easy, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION) ||
             curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)patience) ||
             curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
             curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, x->detail) ||
             curl_easy_setopt(easy, CURLOPT_PRIVATE, x) ||
             curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body) ||
             curl_easy_setopt(easy, CURLOPT_WRITEDATA, x));
}

void exchange_start(struct exchange *x, int64_t patience)
{
    exchange_drop(x);
    refresh_credentials();
    AUTO_FREE char *url = mem_format("%s%s", credentials.server, x->path);
    x->easy = curl_easy_init();
    if (x->easy && set_route(x->easy, url) && set_request(x, patience) &&
        curl_multi_add_handle(multi, x->easy) == CURLM_OK)
        return;
    x->code = CURLE_NOT_BUILT_IN;
    x->ended = true;
    task_wake(x->owner);
}

void exchange_explain(const struct exchange *x, struct err *e)
{
    if (x->received.overflowed) {
        err_set(e, &ERR_CLUSTER, "the API server's answer is larger than %zu MiB",
                x->received.max >> 20);
    } else if (x->code != CURLE_OK) {
        err_set(e, &ERR_CLUSTER, "cannot reach the API server at %s: %s", credentials.server,
                *x->detail ? x->detail : curl_easy_strerror(x->code));
        err_remedy(e, "Check that the cluster is up, and its address and certificate authority.");
    } else if ((x->status == 401 || x->status == 403) && plugin_trouble()) {
        *e = *plugin_trouble();
    } else {
        AUTO_JSON json_t *status = json_parse(buf_slice(&x->received), e);
        err_set(e, &ERR_CLUSTER, "the API server answered %ld: %s", x->status,
                json_text_at(status, "message", "no reason given"));
        if (x->status == 401)
            err_remedy(e, "Renew the daemon's token or client certificate.");
        else if (strstr(e->cause, " cannot ") && strstr(e->cause, " resource "))
            err_remedy(e, "Let the daemon's account create, list, watch and delete pods, and "
                          "list events, in the boxes' namespace.");
    }
}

void exchange_drop(struct exchange *x)
{
    if (x->easy)
        curl_multi_remove_handle(multi, x->easy);
    curl_easy_cleanup(x->easy);
    curl_slist_free_all(x->headers);
    buf_free(&x->received);
    *x = (struct exchange){.method = x->method,
                           .path = x->path,
                           .body = x->body,
                           .owner = x->owner,
                           .received.max = x->received.max};
}
