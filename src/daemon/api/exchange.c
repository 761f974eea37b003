#include "daemon/api/exchange.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "daemon/core/access/tokens.h"
#include "daemon/core/broker/verdict.h"
#include "daemon/core/images/images.h"
#include "daemon/core/memory/intake.h"
#include "loop/flush.h"
#include "wire/moment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PAGE = 100, LARGEST_PAGE = 1000 };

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

void *exchange_begin_work(struct exchange *x, size_t size, void (*release)(void *work))
{
    x->work = mem_zalloc(size);
    x->release_work = release;
    return x->work;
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

bool exchange_input_is_over(const struct exchange *x)
{
    return x->peer->input_ended && x->peer->in.len == 0;
}
