/* The Connect protocol's frames, errors and timers. */
#include "daemon/api/e2b/envd.h"

#include "base/clock.h"
#include "base/mem.h"

#define MEDIA_STREAM "application/connect+json"

enum { LAST_FRAME = 2, FRAME_HEAD = 5, LARGEST_MESSAGE = 4 * 1024 * 1024 };

struct code {
    const char *name;
    int status;
};

static struct code code_of(const struct err *e)
{
    if (envd_is_gone(e))
        return (struct code){"unavailable", 503};
    if (e->kind == &ERR_EXISTS)
        return (struct code){"already_exists", 409};
    switch (e->kind->http_status) {
    case 400:
    case 413:
    case 422:
        return (struct code){"invalid_argument", 400};
    case 401:
        return (struct code){"unauthenticated", 401};
    case 403:
        return (struct code){"permission_denied", 403};
    case 404:
        return (struct code){"not_found", 404};
    case 409:
        return (struct code){"failed_precondition", 400};
    case 429:
    case 507:
        return (struct code){"resource_exhausted", 429};
    default:
        return (struct code){"internal", 500};
    }
}

static json_t *describe(const struct err *e)
{
    return json_pack("{s:s,s:o}", "code", code_of(e).name, "message", envd_message(e));
}

static bool has_media_type(const struct exchange *x, const char *wanted)
{
    struct slice value = exchange_header(x, "Content-Type"), type;
    slice_split(&value, ';', &type);
    return slice_equals_nocase(http_trim(type), wanted);
}

bool connect_is_rpc(const struct exchange *x)
{
    struct slice path = exchange_path(x);
    return slice_skip(&path, "/process.") || slice_skip(&path, "/filesystem.");
}

static void send_frame(struct exchange *x, uint8_t flags, json_t *message)
{
    AUTO_BUF struct buf text = {.max = x->peer->out.max};
    AUTO_BUF struct buf frame = {.max = x->peer->out.max};
    json_write(&text, message);
    json_decref(message);
    buf_append_uint(&frame, 1, flags);
    buf_append_uint(&frame, 4, text.len);
    buf_append(&frame, text.data, text.len);
    exchange_start_stream(x, MEDIA_STREAM);
    exchange_write(x, buf_slice(&frame));
}

static int end_with(struct exchange *x, json_t *error)
{
    send_frame(x, LAST_FRAME, json_pack("{s:o*}", "error", error));
    return exchange_end_stream(x);
}

int connect_end(struct exchange *x, const struct err *failure)
{
    return end_with(x, failure ? describe(failure) : NULL);
}

int connect_end_late(struct exchange *x, const char *message)
{
    return end_with(x, json_pack("{s:s,s:s}", "code", "deadline_exceeded", "message", message));
}

void connect_refuse(struct exchange *x, const struct err *e)
{
    if (has_media_type(x, MEDIA_STREAM))
        connect_end(x, e);
    else
        exchange_reply(x, code_of(e).status, describe(e));
}

void connect_send(struct exchange *x, json_t *message)
{
    struct job *job = job_of(x);
    job->quiet_until = clock_steady_ms() + job->pause;
    send_frame(x, 0, message);
}

static int64_t number_in(const struct exchange *x, const char *header)
{
    uint64_t number;
    return slice_to_u64(exchange_header(x, header), &number)
               ? (int64_t)min_u64(number, SECONDS(E2B_LONGEST_TIMEOUT))
               : 0;
}

int64_t connect_timeout(const struct exchange *x)
{
    return number_in(x, "Connect-Timeout-Ms");
}

int connect_wait(struct exchange *x, json_t *keepalive)
{
    AUTO_JSON json_t *message = keepalive;
    struct job *job = job_of(x);
    int64_t now = clock_steady_ms();
    if (now >= job->deadline)
        return connect_end_late(x, "the call's time ran out");
    if (now >= job->quiet_until && exchange_has_room(x))
        connect_send(x, json_incref(message));
    int64_t next = job->quiet_until > now ? job->quiet_until : now + job->pause;
    exchange_wake_in(x, (int64_t)min_u64(job->deadline, next) - now);
    return HANDLER_WAIT;
}

/* 1 if there was a whole one. */
static int take_frame(struct exchange *x, struct buf *input, struct err *e)
{
    struct slice rest = buf_slice(input), text;
    uint64_t flags, size;
    if (!slice_take_uint(&rest, 1, &flags) || !slice_take_uint(&rest, 4, &size))
        return 0;
    if (flags)
        return err_set(e, &ERR_UNSUPPORTED, "hutch does not support compressed messages");
    if (size > LARGEST_MESSAGE)
        return err_set(e, &ERR_TOO_LARGE, "a message can be at most %d MiB", LARGEST_MESSAGE >> 20);
    if (!slice_take(&rest, size, &text))
        return 0;
    /* The parser would quote the text, which may be a secret. */
    x->json = json_parse(text, &(struct err){0});
    buf_consume(input, FRAME_HEAD + size);
    return x->json ? 1 : err_set(e, &ERR_INVALID, "a message must be a JSON object");
}

int connect_take(struct exchange *x, struct err *e)
{
    struct buf *input = &job_of(x)->input;
    input->max = FRAME_HEAD + LARGEST_MESSAGE + FRAME_MAX_DATA;
    json_decref(x->json);
    x->json = NULL;
    if (!has_media_type(x, MEDIA_STREAM))
        return err_set(e, &ERR_UNSUPPORTED, "hutch supports only " MEDIA_STREAM " for a stream");
    for (;;) {
        struct slice content;
        int status = take_frame(x, input, e);
        if (status != 0)
            return status;
        status = exchange_read_body(x, &content, e);
        if (status < 0 || (status == 0 && !x->body.done))
            return status;
        if (status == 0)
            return input->len ? err_set(e, &ERR_INVALID, "a message was cut short") : 1;
        buf_append(input, content.ptr, content.len);
    }
}

static void start_timers(struct exchange *x, struct job *job)
{
    int64_t timeout = connect_timeout(x), pause = number_in(x, "Keepalive-Ping-Interval");
    job->deadline = timeout ? clock_steady_ms() + timeout : INT64_MAX;
    job->pause = SECONDS(pause ? pause : 50);
}

int connect_await_request(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    if (!x->json) {
        int status = connect_take(x, e);
        if (status <= 0)
            return status;
        if (!x->json)
            return err_set(e, &ERR_INVALID, "the request has no message");
        start_timers(x, job);
    }
    /* The body's end comes first, so that the connection can be used again. */
    struct slice more;
    int status = exchange_read_body(x, &more, e);
    if (status > 0 || job->input.len)
        return err_set(e, &ERR_INVALID, "the request has more than one message");
    return status < 0 || !x->body.done ? status : envd_await_sandbox(x, e);
}
