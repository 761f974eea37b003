#include "cli/api.h"

#include "base/clock.h"
#include "base/random.h"
#include "cli/daemon.h"
#include "wire/url.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FAILURES = 16, BACK_OFF_STEP_MS = 20, HEALTHY_AFTER_MS = 2000, PAGE_SIZE = 1000 };

bool retry_allows(struct retry *retry, const struct err *e)
{
    if (e->kind != &ERR_DAEMON_LOST && e->kind != &ERR_RATE)
        return false;
    /* A quiet command shows no progress, so a connection that lasted counts as some. */
    if (clock_steady_ms() - retry->last_failure_ms > HEALTHY_AFTER_MS)
        retry->failures = 0;
    if (retry->failures == MAX_FAILURES)
        return false;
    poll(NULL, 0, retry->failures++ * BACK_OFF_STEP_MS);
    retry->last_failure_ms = clock_steady_ms();
    return true;
}

struct buf api_url(const char *path)
{
    struct buf url = {.max = HTTP_MAX_HEAD};
    buf_printf(&url, "%s", path);
    return url;
}

struct buf api_item_url(const char *collection, const char *name, const char *suffix)
{
    struct buf url = api_url(collection);
    url_encode(&url, slice_str(name));
    buf_printf(&url, "%s", suffix);
    return url;
}

struct buf api_box_url(const char *box, const char *suffix)
{
    return api_item_url("/v1/boxes/", box, suffix);
}

struct buf api_process_url(const struct process_ref *process, const char *suffix)
{
    struct buf url = api_box_url(process->box, "/processes");
    buf_printf(&url, "/%" PRId64 "%s", process->number, suffix);
    return url;
}

void api_query(struct buf *url, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(url, "%c%s=", strchr(buf_str(url), '?') ? '&' : '?', name);
    url_encode(url, slice_str(value));
}

void api_query_number(struct buf *url, const char *name, uint64_t value)
{
    api_query(url, name, "");
    buf_printf(url, "%" PRIu64, value);
}

void api_query_selectors(struct buf *url, const struct args *args)
{
    size_t cursor = 0;
    for (const char *label; (label = args_next(args, OPT_WITH_LABEL, &cursor));)
        api_query(url, "label", label);
    api_query(url, "session", args_text(args, OPT_WITH_SESSION));
    api_query(url, "workflow", args_text(args, OPT_WITH_WORKFLOW));
}

static json_t *call_once(struct conn *c, const char *method, const struct buf *url,
                         const char *header, const json_t *body, struct err *e)
{
    AUTO_BUF struct buf text = {.max = SIZE_MAX / 2};
    if (body)
        json_write(&text, body);
    const struct request request = {.method = method,
                                    .url = url,
                                    .header = header,
                                    .content_type = body ? "application/json" : NULL,
                                    .body = buf_slice(&text)};
    return conn_request(c, &request, e) < 0 ? NULL : conn_read_json(c, e);
}

json_t *api_call(struct conn *c, enum api_method method, const struct buf *url, const json_t *body,
                 struct err *e)
{
    static const char *const names[] = {[API_GET] = "GET",
                                        [API_DELETE] = "DELETE",
                                        [API_PUT] = "PUT",
                                        [API_POST] = "POST",
                                        [API_POST_ONCE] = "POST"};
    for (struct retry retry = {0};;) {
        json_t *answer = call_once(c, names[method], url, NULL, body, e);
        if (answer || c->never_starts_daemon)
            return answer;
        if (method == API_POST_ONCE && e->kind == &ERR_DAEMON_LOST && !c->undelivered) {
            err_remedy(e, "It may have acted: look with `hutch ps ID --all` before trying again.");
            return NULL;
        }
        if (!retry_allows(&retry, e))
            return NULL;
    }
}

struct repeat_key api_repeat_key(void)
{
    struct repeat_key key;
    random_hex(key.text, sizeof key.text);
    return key;
}

json_t *api_try_post(struct conn *c, const struct buf *url, const struct repeat_key *key,
                     const json_t *body, struct err *e)
{
    AUTO_FREE char *header = mem_format("Idempotency-Key: %s", key->text);
    return call_once(c, "POST", url, header, body, e);
}

int api_do(struct conn *c, enum api_method method, const struct buf *url, const json_t *body,
           struct err *e)
{
    AUTO_JSON json_t *answer = api_call(c, method, url, body, e);
    return answer ? 0 : -1;
}

json_t *api_box_call(struct conn *c, enum api_method method, const char *box, const char *suffix,
                     struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(box, suffix);
    return api_call(c, method, &url, NULL, e);
}

int api_box_do(struct conn *c, enum api_method method, const char *box, const char *suffix,
               struct err *e)
{
    AUTO_BUF struct buf url = api_box_url(box, suffix);
    return api_do(c, method, &url, NULL, e);
}

int api_process_do(struct conn *c, enum api_method method, const struct process_ref *process,
                   const char *suffix, const json_t *body, struct err *e)
{
    AUTO_BUF struct buf url = api_process_url(process, suffix);
    return api_do(c, method, &url, body, e);
}

static json_t *read_page(struct conn *c, const struct buf *list, const char *after, struct err *e)
{
    AUTO_BUF struct buf url = {.max = list->max, .overflowed = list->overflowed};
    buf_append(&url, list->data, list->len);
    api_query_number(&url, "limit", PAGE_SIZE);
    api_query(&url, "after", after);
    return api_call(c, API_GET, &url, NULL, e);
}

int api_each(struct conn *c, const struct buf *url, api_visitor *visit, void *context,
             struct err *e)
{
    AUTO_JSON json_t *next = NULL;
    do {
        AUTO_JSON json_t *page = read_page(c, url, json_string_value(next), e);
        if (!page)
            return -1;
        size_t i;
        json_t *item;
        json_array_foreach (json_object_get(page, "items"), i, item)
            if (visit(item, context, e) < 0)
                return -1;
        json_decref(next);
        next = json_incref(json_object_get(page, "next"));
    } while (json_is_string(next));
    return 0;
}

static int append_item(json_t *item, void *items, struct err *e)
{
    return json_array_append(items, item) < 0 ? err_sys(e, "cannot hold the list") : 0;
}

json_t *api_list(struct conn *c, const struct buf *url, struct err *e)
{
    AUTO_JSON json_t *items = json_array();
    return api_each(c, url, append_item, items, e) < 0 ? NULL : json_incref(items);
}

int api_read_line(struct conn *c, struct buf *pending, json_t **out, struct err *e)
{
    struct slice rest = buf_slice(pending), line, bytes;
    for (; !slice_split(&rest, '\n', &line); rest = buf_slice(pending)) {
        int more = conn_read(c, &bytes, e);
        if (more <= 0)
            return more;
        if (!buf_append(pending, bytes.ptr, bytes.len))
            return err_set(e, &ERR_INTERNAL, "the daemon sent a line that is too long");
    }
    AUTO_JSON json_t *value = json_parse(line, e);
    if (!value || json_object_get(value, "error"))
        return value ? json_to_err(value, e) : -1;
    buf_consume(pending, line.len + 1);
    *out = json_incref(value);
    return 1;
}

int api_check_box_id(const char *box_id, struct err *e)
{
    if (box_id_is_valid(box_id))
        return 0;
    return err_set(e, &ERR_INTERNAL, "the daemon gave '%.100s' as a box's id", box_id);
}

int process_ref_set(struct process_ref *out, const char *box_id, int64_t number, struct err *e)
{
    if (api_check_box_id(box_id, e) < 0)
        return -1;
    snprintf(out->box, sizeof out->box, "%s", box_id);
    out->number = number;
    return 0;
}
