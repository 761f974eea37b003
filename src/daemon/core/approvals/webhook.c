#include "daemon/core/approvals/webhook.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/text.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/events.h"
#include "daemon/core/telemetry/post.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <stdlib.h>

#define SECRET_ENTRY "approvals/webhook"
#define SECRET_PREFIX "whsec_"

enum { SECRET_SIZE = 32, MAX_AT_ONCE = 8, TURN_MS = 100 };

static const int64_t FIRST_PAUSE = 500, LONGEST_PAUSE = SECONDS(60);

struct announcement {
    struct task task;
    const struct box *box;
    char *url, *id;
    struct buf body;
    struct post *post;
    int64_t pause; /* 0 until it has failed */
};

/* Few enough to leave telemetry its share of the posts. */
static unsigned under_way;

json_t *webhook_secret(bool replace, struct err *e)
{
    json_t *kept = NULL;
    if (!replace && (vault_get(SECRET_ENTRY, &kept, e) < 0 || kept))
        return kept;
    uint8_t bytes[SECRET_SIZE];
    random_bytes(bytes, sizeof bytes);
    AUTO_BUF struct buf text = {.max = KIB(1)};
    buf_printf(&text, SECRET_PREFIX);
    text_base64_encode(&text, slice_of(bytes, sizeof bytes));
    AUTO_JSON json_t *made = json_pack("{s:s}", "secret", buf_str(&text));
    return vault_put(SECRET_ENTRY, made, e) < 0 || store_commit(e) < 0 ? NULL : json_incref(made);
}

static json_t *signed_headers(const struct announcement *a, struct err *e)
{
    AUTO_JSON json_t *secret = webhook_secret(false, e);
    if (!secret)
        return NULL;
    struct slice encoded = slice_str(json_text_at(secret, "secret", ""));
    AUTO_FREE char *timestamp = mem_format("%" PRId64, clock_wall_ms() / 1000);
    AUTO_BUF struct buf key = {.max = KIB(1)}, signature = {.max = KIB(1)};
    AUTO_BUF struct buf content = {.max = a->body.len + KIB(1)};
    buf_printf(&content, "%s.%s.", a->id, timestamp);
    buf_append(&content, a->body.data, a->body.len);
    uint8_t mac[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (!slice_skip(&encoded, SECRET_PREFIX) || !text_base64_decode(&key, encoded) ||
        !HMAC(EVP_sha256(), key.data, (int)key.len, content.data, content.len, mac, &size)) {
        err_set(e, &ERR_INTERNAL, "the announcement could not be signed");
        return NULL;
    }
    buf_printf(&signature, "v1,");
    text_base64_encode(&signature, slice_of(mac, size));
    return json_pack("{s:s,s:s,s:s}", "webhook-id", a->id, "webhook-timestamp", timestamp,
                     "webhook-signature", buf_str(&signature));
}

static int send_it(struct announcement *a, struct err *e)
{
    AUTO_JSON json_t *headers = signed_headers(a, e);
    const struct post_request request = {.url = a->url,
                                         .content_type = "application/json",
                                         .headers = headers,
                                         .body = buf_slice(&a->body)};
    a->post = headers && store_commit(e) == 0 ? post_start(&request, &a->task, e) : NULL;
    under_way += a->post != NULL;
    return a->post ? 0 : -1;
}

static void end_post(struct announcement *a)
{
    under_way -= a->post != NULL;
    post_release(&a->post);
}

static int hear_reply(struct announcement *a, struct err *e)
{
    struct post_reply reply;
    int outcome = post_outcome(a->post, &reply, e);
    if (outcome > 0 && reply.status / 100 != 2)
        outcome = err_set(e, &ERR_IO, "the webhook answered with status %d", reply.status);
    if (outcome != 0)
        end_post(a);
    return outcome;
}

static void step(void *context)
{
    struct announcement *a = context;
    if (!a->post && under_way >= MAX_AT_ONCE) {
        task_wake_in(&a->task, TURN_MS);
        return;
    }
    struct err e;
    if ((a->post ? hear_reply(a, &e) : send_it(a, &e)) >= 0)
        return;
    if (!a->pause)
        events_add(a->box, "approval.unannounced", SOURCE_HOST,
                   json_pack("{s:s,s:o}", "id", a->id, "message", json_lossy(slice_str(e.cause))));
    a->pause = (int64_t)min_u64(max_u64(2 * a->pause, FIRST_PAUSE), LONGEST_PAUSE);
    task_wake_in(&a->task, a->pause);
}

struct announcement *announcement_start(const char *url, const struct box *box,
                                        const json_t *record, const char *token)
{
    struct announcement *a = mem_zalloc(sizeof *a);
    *a = (struct announcement){.box = box,
                               .url = mem_strdup(url),
                               .id = mem_strdup(json_text_at(record, "id", "")),
                               .body.max = MIB(1)};
    AUTO_JSON json_t *body =
        json_pack("{s:s,s:O,s:O,s:{s:o,s:s}}", "type", "approval.asked", "timestamp",
                  json_object_get(record, "asked_at"), "data", record, "answer", "path",
                  json_sprintf("/v1/approvals/%s/answer", a->id), "token", token);
    json_write(&a->body, body);
    task_init(&a->task, step, a);
    task_wake(&a->task);
    return a;
}

void announcement_drop(struct announcement **pointer)
{
    struct announcement *a = *pointer;
    if (!a)
        return;
    end_post(a);
    task_drop(&a->task);
    buf_free(&a->body);
    free(a->url);
    free(a->id);
    mem_drop(pointer);
}
