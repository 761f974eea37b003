#include "daemon/api/exchange.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/access/tokens.h"
#include "daemon/core/broker/verdict.h"
#include "daemon/core/core.h"
#include "daemon/core/images/images.h"
#include "daemon/core/memory/intake.h"
#include "daemon/store/store.h"
#include "loop/flush.h"
#include "wire/moment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PAGE = 100, LARGEST_PAGE = 1000, OUTPUT_BUSY = 256 * 1024 };

void exchange_init(struct exchange *x, struct peer *peer)
{
    *x = (struct exchange){.peer = peer, .headers.max = HTTP_MAX_HEAD, .manifest.fd = -1, .fd = -1};
}

void exchange_release(struct exchange *x)
{
    if (x->work)
        x->release_work(x->work);
    for (size_t i = 0; i < x->parameter_count; i++) {
        free(x->parameters[i].name);
        free(x->parameters[i].value);
    }
    free(x->parameters);
    free(x->idempotency_key);
    free(x->name);
    free(x->item);
    free(x->head);
    buf_free(&x->head_text);
    buf_free(&x->headers);
    json_decref(x->reply);
    listener_drop(&x->key_listener);
    key_drop(&x->caller.key);
    key_drop(&x->login);
    free(x->cursor);
    json_decref(x->json);
    json_decref(x->items);
    listener_drop(&x->listener);
    verdict_free(x->verdict);
    command_free(&x->command);
    stream_release(&x->stream);
    output_drop(&x->output);
    capture_free(&x->captured[0]);
    capture_free(&x->captured[1]);
    file_call_drop(&x->file_call);
    link_close(&x->manifest);
    change_release(&x->change);
    flush_release(&x->flush);
    if (x->kill_if_abandoned)
        process_abandon(x->process);
    process_drop(&x->process);
    box_drop(&x->box);
    fd_drop(&x->fd);
    exchange_init(x, x->peer);
}

void peer_release(struct peer *peer)
{
    if (peer->holds_boxes)
        boxes_let_go(peer);
    images_let_go(peer);
    box_drop(&peer->box);
    task_drop(&peer->task);
    buf_free(&peer->in);
    buf_free(&peer->out);
}

static void move_to_copy(struct slice *part, struct slice text, const struct buf *copy)
{
    part->ptr = part->len ? copy->data + (part->ptr - text.ptr) : copy->data;
}

void exchange_keep_head(struct exchange *x, const struct http_head *head, struct slice text)
{
    x->head_text.max = text.len;
    buf_append(&x->head_text, text.ptr, text.len);
    x->head = mem_resize(NULL, 1, sizeof *x->head);
    *x->head = *head;
    move_to_copy(&x->head->method, text, &x->head_text);
    move_to_copy(&x->head->target, text, &x->head_text);
    for (size_t i = 0; i < head->header_count; i++) {
        move_to_copy(&x->head->headers[i].name, text, &x->head_text);
        move_to_copy(&x->head->headers[i].value, text, &x->head_text);
    }
}

void exchange_set_caller(struct exchange *x, const struct caller *caller)
{
    struct key *key = key_reference(caller->key);
    key_drop(&x->caller.key);
    x->caller = (struct caller){caller->principal, key};
    if (key)
        bell_listen(&keys_changed, &x->key_listener, &x->peer->task);
}

void exchange_set_login(struct exchange *x, struct key *login)
{
    exchange_set_caller(x, &(struct caller){owner_principal, NULL});
    key_drop(&x->login);
    x->login = key_reference(login);
    bell_listen(&keys_changed, &x->key_listener, &x->peer->task);
}

int exchange_make_token(const struct exchange *x, const char *purpose, struct token *out,
                        struct err *e)
{
    const struct caller maker = {x->caller.principal, x->login ? x->login : x->caller.key};
    return token_make(&maker, x->box->id, purpose, out, e);
}

int exchange_check_caller(const struct exchange *x, struct err *e)
{
    const struct key *key = x->login ? x->login : x->caller.key;
    return key ? key_check(key, e) : 0;
}

int exchange_admit_token(struct exchange *x, struct slice token, const char *box_id,
                         const char *purpose, struct err *e)
{
    struct caller maker;
    if (token_check(token, box_id, purpose, &maker, e) < 0)
        return -1;
    if (maker.key && maker.key->login)
        exchange_set_login(x, maker.key);
    else
        exchange_set_caller(x, &maker);
    box_drop(&x->box);
    x->box = box_find_by_id(box_id);
    return x->box ? 0 : err_set(e, &ERR_NO_BOX, "there is no box '%.100s'", box_id);
}

void exchange_wake_in(struct exchange *x, int64_t ms)
{
    x->alarm_at = clock_steady_ms() + ms;
}

struct slice exchange_header(const struct exchange *x, const char *name)
{
    struct slice value;
    return x->head && http_find_header(x->head, name, &value) ? value : slice_str("");
}

struct slice exchange_path(const struct exchange *x)
{
    struct slice target = x->head->target, path;
    slice_split(&target, '?', &path);
    return path;
}

struct slice exchange_bearer(const struct exchange *x)
{
    struct slice value = exchange_header(x, "Authorization"), scheme;
    slice_split(&value, ' ', &scheme);
    return slice_equals_nocase(scheme, "Bearer") ? http_trim(value) : slice_str("");
}

bool exchange_begins(struct exchange *x)
{
    bool first = !x->begun;
    x->begun = true;
    return first;
}

const char *exchange_parameter(const struct exchange *x, const char *name)
{
    for (size_t i = 0; i < x->parameter_count; i++)
        if (strcmp(x->parameters[i].name, name) == 0)
            return x->parameters[i].value;
    return NULL;
}

int exchange_flag(const struct exchange *x, const char *name, bool *out, struct err *e)
{
    const char *text = exchange_parameter(x, name);
    if (!text)
        return 0;
    struct slice value = slice_str(text);
    *out = slice_equals_nocase(value, "true") || slice_equals(value, "1");
    if (*out || slice_equals_nocase(value, "false") || slice_equals(value, "0"))
        return 0;
    return err_set(e, &ERR_INVALID, "the parameter '%s' must be true or false", name);
}

int exchange_number(const struct exchange *x, const char *name, uint64_t least, uint64_t most,
                    uint64_t *out, struct err *e)
{
    const char *text = exchange_parameter(x, name);
    if (!text || (slice_to_u64(slice_str(text), out) && *out >= least && *out <= most))
        return 0;
    return err_set(e, &ERR_INVALID,
                   "the parameter '%s' must be a whole number from %" PRIu64 " to %" PRIu64, name,
                   least, most);
}

int exchange_moment(const struct exchange *x, const char *name, int64_t *ms, struct err *e)
{
    const char *text = exchange_parameter(x, name);
    return text ? moment_parse(name, text, clock_wall_ms(), ms, e) : 0;
}

int exchange_page_size(const struct exchange *x, uint64_t *out, struct err *e)
{
    *out = DEFAULT_PAGE;
    return exchange_number(x, "limit", 1, LARGEST_PAGE, out, e);
}

int exchange_read_body(struct exchange *x, struct slice *content, struct err *e)
{
    struct buf *in = &x->peer->in;
    for (size_t taken = 1; taken && !x->body.done;) {
        struct slice offered = slice_of(in->data, min_u64(in->len, FRAME_MAX_DATA)), rest = offered;
        int status = http_body_take(&x->body, &rest, content, e);
        taken = offered.len - rest.len;
        buf_consume(in, taken);
        if (status != 0)
            return status;
    }
    return 0;
}

int exchange_send_body(struct exchange *x, struct stream *to, uint64_t *bytes, struct err *e)
{
    for (int status = 1; status > 0 && stream_has_room(to);) {
        struct slice content;
        status = exchange_read_body(x, &content, e);
        if (status < 0)
            return -1;
        if (status > 0) {
            intake_note(x->box, INTAKE_INPUT);
            stream_send(to, content);
            *bytes += content.len;
        }
    }
    if (x->body.done && !x->sent_eof)
        stream_send_eof(to);
    x->sent_eof = x->body.done;
    return 0;
}

/* The head up to its framing. After a request whose body was left unread, no other can follow. */
static void start_head(struct exchange *x, int status, const char *media_type)
{
    struct buf *out = &x->peer->out;
    x->responding = true;
    x->keep_alive = x->keep_alive && x->body.done;
    buf_printf(out, "HTTP/1.1 %d %s\r\nHutch-Version: " HUTCH_VERSION "\r\n%s", status,
               http_status_text(status), x->keep_alive ? "" : "Connection: close\r\n");
    if (media_type)
        buf_printf(out, "Content-Type: %s\r\n", media_type);
    if (x->peer->port)
        buf_printf(out, "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n");
    /* A box chooses much of what is sent, and none of it may act as a page of this origin. */
    if (x->peer->port && !x->is_own_page)
        buf_printf(out, "Content-Security-Policy: sandbox; default-src 'none'\r\n");
    buf_append(out, x->headers.data, x->headers.len);
}

void exchange_add_header(struct exchange *x, const char *name, const char *value)
{
    http_put_header(&x->headers, (struct http_header){slice_str(name), slice_str(value)});
}

int exchange_reply_bytes(struct exchange *x, int status, const char *media_type, struct slice body)
{
    struct buf *out = &x->peer->out;
    start_head(x, status, media_type);
    if (status != 204)
        buf_printf(out, "Content-Length: %zu\r\n", body.len);
    buf_append(out, "\r\n", 2);
    buf_append(out, body.ptr, body.len);
    return HANDLER_DONE;
}

int exchange_await_disk(struct exchange *x, struct err *e)
{
    if (!x->flush)
        x->flush = store_flush(&x->peer->task, e);
    return x->flush ? flush_outcome(x->flush, e) : -1;
}

int exchange_reply(struct exchange *x, int status, json_t *value)
{
    struct err e;
    /* A change is acknowledged only once it is stored. */
    if (status < 300 && !x->route->any_version && strcmp(x->route->method, "GET") != 0 &&
        core_commit(&e) < 0) {
        json_decref(value);
        value = json_from_err(&e);
        status = e.kind->http_status;
    }
    if (x->peer->is_inner) {
        x->reply = value;
        return HANDLER_DONE;
    }
    AUTO_BUF struct buf text = {.max = x->peer->out.max};
    if (value) {
        json_write(&text, value);
        buf_append(&text, "\n", 1);
    }
    exchange_reply_bytes(x, status, value ? MEDIA_JSON : NULL, buf_slice(&text));
    json_decref(value);
    return HANDLER_DONE;
}

int exchange_reply_page(struct exchange *x, json_t *items, const char *next)
{
    return exchange_reply(x, 200, json_pack("{s:o,s:s?}", "items", items, "next", next));
}

void exchange_start_stream(struct exchange *x, const char *media_type)
{
    x->responding = x->responding || x->peer->is_inner;
    if (x->responding)
        return;
    x->keep_alive = x->keep_alive && x->can_chunk;
    start_head(x, 200, media_type);
    buf_printf(&x->peer->out, "%s\r\n", x->can_chunk ? "Transfer-Encoding: chunked\r\n" : "");
}

bool exchange_has_room(const struct exchange *x)
{
    return x->peer->out.len < OUTPUT_BUSY;
}

void exchange_write(struct exchange *x, struct slice bytes)
{
    if (x->can_chunk)
        http_put_chunk(&x->peer->out, bytes);
    else
        buf_append(&x->peer->out, bytes.ptr, bytes.len);
}

void exchange_write_line(struct exchange *x, json_t *value)
{
    AUTO_BUF struct buf line = {.max = x->peer->out.max};
    json_write(&line, value);
    buf_append(&line, "\n", 1);
    exchange_write(x, buf_slice(&line));
    json_decref(value);
}

int exchange_end_stream(struct exchange *x)
{
    if (x->can_chunk)
        http_put_last_chunk(&x->peer->out);
    return HANDLER_DONE;
}

int exchange_send_file(struct exchange *x, const char *media_type, struct err *e)
{
    exchange_start_stream(x, media_type);
    AUTO_BUF struct buf piece = {.max = KIB(128)};
    while (exchange_has_room(x)) {
        ssize_t n = fd_read_into(x->fd, &piece, piece.max);
        if (n <= 0)
            return n < 0 ? err_sys(e, "read a saved file") : exchange_end_stream(x);
        exchange_write(x, buf_slice(&piece));
        buf_consume(&piece, piece.len);
    }
    return HANDLER_WAIT;
}

void exchange_take_over(struct exchange *x)
{
    x->responding = true;
    x->keep_alive = x->can_chunk = false;
    x->body = (struct http_body){.framing = HTTP_BODY_UNTIL_CLOSE};
}

bool exchange_input_is_over(const struct exchange *x)
{
    return x->peer->input_ended && x->peer->in.len == 0;
}
