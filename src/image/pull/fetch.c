#include "image/pull/fetch.h"

#include "base/clock.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_REDIRECTS = 10,
    MAX_SETBACKS = 5, /* in a row, with no byte gained; a stall counts twice */
    MAX_ATTEMPTS = 100,
    FIRST_PAUSES_IN_TIMEOUT = 60,
    TIMEOUTS_IN_LONGEST_PAUSE = 2,
};

static int take_for_blob(struct fetch *f, struct slice bytes, struct err *e)
{
    const struct transfer *t = &f->transfer;
    char expected[40];
    int len = snprintf(expected, sizeof expected, "bytes %" PRIu64 "-", f->blob->size);
    if (!t->received && t->status == 206 && strncmp(t->content_range, expected, (size_t)len) != 0) {
        if (blob_restart(f->blob, e) < 0)
            return -1;
        return err_set(e, &ERR_REGISTRY, "%s sent another part of %s than was asked for",
                       origin_text(&f->origin).text, f->what);
    }
    /* A server that knows no ranges sends it all again. */
    if (!t->received && t->status == 200 && blob_restart(f->blob, e) < 0)
        return -1;
    return blob_write(f->blob, bytes, e);
}

static int take(struct transfer *t, struct slice bytes, struct err *e)
{
    struct fetch *f = t->context;
    if (f->blob)
        return take_for_blob(f, bytes, e);
    if (buf_append(f->document, bytes.ptr, bytes.len))
        return 0;
    return err_set(e, &ERR_BAD_IMAGE, "%s is larger than %s", f->what,
                   units_size(f->document->max).text);
}

static enum fetch_status send_request(struct fetch *f, struct err *e)
{
    if (!f->location) {
        f->redirects = 0;
        f->strayed = false;
        if (origin_parse(f->url, &f->origin, e) < 0)
            return FETCH_FAILED;
    }
    if (f->document)
        buf_consume(f->document, f->document->len);
    AUTO_FREE char *location = f->location;
    f->location = NULL;
    const struct transfer_request request = {
        .url = location ? location : f->url,
        .origin = &f->origin,
        .accept = f->accept,
        .authorization = f->strayed ? NULL : f->authorization,
        .form = f->strayed ? NULL : f->form,
        .offset = f->blob ? f->blob->size : 0,
        .heeds_warnings = !f->discreet && !f->strayed,
    };
    f->transfer.take = take;
    f->transfer.context = f;
    f->running = true;
    return transfer_start(&f->transfer, f->client, &request, e) < 0 ? FETCH_FAILED : FETCH_RUNNING;
}

static enum fetch_status follow(struct fetch *f, const char *location, struct err *e)
{
    struct origin next;
    if (origin_parse(location, &next, e) < 0 || origin_check_referral(f->registry, &next, e) < 0)
        return FETCH_FAILED;
    if (++f->redirects > MAX_REDIRECTS)
        return err_set(e, &ERR_REGISTRY, "%s redirects %s more than %d times",
                       origin_text(f->registry).text, f->what, MAX_REDIRECTS);
    f->strayed = f->strayed || !origin_equals(&next, &f->origin);
    f->origin = next;
    f->location = mem_strdup(location);
    return send_request(f, e);
}

static bool is_refusal(const struct transfer *t)
{
    return t->status >= 300;
}

static bool may_pass(const struct fetch *f)
{
    const struct transfer *t = &f->transfer;
    if (is_refusal(t))
        return t->status == 408 || t->status == 416 || t->status == 429 ||
               (t->status >= 500 && t->status != 501);
    if (transfer_tunnel_status(t) / 100 == 4)
        return false;
    switch (t->code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
        return f->client->was_answered; /* otherwise a wrong name is likelier */
    case CURLE_OK:
    case CURLE_PARTIAL_FILE:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return true;
    default:
        return false;
    }
}

/* Each attempt starts at the registry, since a URL that it redirected to may have expired. */
static enum fetch_status try_later(struct fetch *f, struct err *e)
{
    struct client *client = f->client;
    const struct transfer *t = &f->transfer;
    bool gained = f->blob && t->received && f->blob->size > f->furthest;
    if (f->blob)
        f->furthest = max_u64(f->furthest, f->blob->size);
    f->setbacks = gained ? 0 : f->setbacks + (t->code == CURLE_OPERATION_TIMEDOUT ? 2 : 1);
    int64_t asked = transfer_retry_after_ms(t);
    if (!may_pass(f) || f->setbacks >= MAX_SETBACKS || ++f->attempts >= MAX_ATTEMPTS ||
        asked > TIMEOUTS_IN_LONGEST_PAUSE * client->timeout)
        return fetch_explain(f, e);
    if (t->status == 416 && f->blob && blob_restart(f->blob, e) < 0)
        return FETCH_FAILED;
    int64_t pause =
        f->setbacks ? (client->timeout / FIRST_PAUSES_IN_TIMEOUT) << (f->setbacks - 1) : 0;
    f->resumes_at = clock_steady_ms() + (asked > pause ? asked : pause);
    if (asked) {
        snprintf(client->notice, sizeof client->notice, "waiting %s, as the registry asks",
                 units_duration(asked).text);
        client->notice_ends = f->resumes_at;
    }
    return FETCH_RUNNING;
}

static enum fetch_status judge(struct fetch *f, struct err *e)
{
    const struct transfer *t = &f->transfer;
    if (t->failure.kind && t->code != CURLE_OK) {
        *e = t->failure;
        return FETCH_FAILED;
    }
    const char *location = transfer_location(t);
    if (location)
        return follow(f, location, e);
    if (t->status == 401 && !f->strayed)
        return FETCH_CHALLENGED;
    bool is_whole = f->blob ? f->blob->size == f->blob->max_size && (t->received || !t->code)
                            : t->code == CURLE_OK && t->status == 200;
    return is_whole && !is_refusal(t) ? FETCH_DONE : try_later(f, e);
}

enum fetch_status fetch_step(struct fetch *f, struct err *e)
{
    if (!f->running)
        return clock_steady_ms() < f->resumes_at ? FETCH_RUNNING : send_request(f, e);
    if (!transfer_has_ended(&f->transfer))
        return FETCH_RUNNING;
    f->running = false;
    return judge(f, e);
}

enum fetch_status fetch_await(struct fetch *f, struct err *e)
{
    enum fetch_status status;
    while ((status = fetch_step(f, e)) == FETCH_RUNNING)
        if (client_turn(f->client, e) < 0)
            return FETCH_FAILED;
    return status;
}

void fetch_drop(struct fetch *f)
{
    transfer_drop(&f->transfer);
    mem_drop(&f->url);
    mem_drop(&f->location);
}
