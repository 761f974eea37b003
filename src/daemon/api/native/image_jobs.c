/* The routes that have a helper make an image: from a registry, or from a box. */
#include "daemon/api/native/images.h"

#include "base/clock.h"
#include "daemon/core/core.h"
#include "daemon/core/fields.h"
#include "daemon/store/images.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 1024, LONGEST_SETTING = 16 * 1024, LONGEST_TEXT = 512 * 1024 };
enum { DEFAULT_TIMEOUT_MS = 30000, TIMEOUTS_OF_SILENCE = 10 };

struct making {
    struct image_name name; /* its text is empty if there is none */
    const char *step;
    const json_t *warnings;           /* the registry's, which `fetch` holds */
    struct image_work *fetch, *build; /* `build` gives the image */
};

static void making_release(void *context)
{
    struct making *m = context;
    image_work_release(m->build);
    image_work_release(m->fetch);
    free(m);
}

static struct making *making_begin(struct exchange *x)
{
    return exchange_begin_work(x, sizeof(struct making), making_release);
}

/* An object whose members are all optional strings. */
static int check_strings(const json_t *object, const char *prefix, const char *keys, struct err *e)
{
    struct fields f = fields_of(object, prefix, keys, e);
    const char *key, *unused;
    const json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        fields_string(&f, key, strcmp(key, "ca") == 0 ? LONGEST_TEXT : LONGEST_SETTING, &unused);
    return fields_finish(&f);
}

static int start_pull(struct exchange *x, struct making *m, struct err *e)
{
    struct fields f = fields_of(x->json, "", "name plain_http timeout credentials upstream", e);
    const char *name = NULL;
    bool plain_http = false;
    int64_t timeout = DEFAULT_TIMEOUT_MS;
    fields_string(&f, "name", LONGEST_NAME, &name);
    if (!name)
        fields_refuse(&f, "name", "given");
    fields_bool(&f, "plain_http", &plain_http);
    fields_duration(&f, "timeout", &timeout);
    if (timeout < SECONDS(1) || timeout > HOURS(1))
        fields_refuse(&f, "timeout", "from 1s to 1h");
    const json_t *credentials = fields_object(&f, "credentials");
    const json_t *upstream = fields_object(&f, "upstream");
    if (fields_finish(&f) < 0 || image_check_name(name, true, &m->name, e) < 0 ||
        check_strings(credentials, "credentials.", "username password identity_token token", e) <
            0 ||
        check_strings(upstream, "upstream.", "http_proxy https_proxy no_proxy ca", e) < 0)
        return -1;
    if (m->name.shipped) {
        err_set(e, &ERR_INVALID, "'%s' is the image that hutch ships, which is built here", name);
        return err_remedy(e, "Use it with --image, or give a name with its registry.");
    }
    json_t *request = json_pack("{s:s,s:b,s:I,s:O*,s:O*}", "reference", m->name.text, "plain_http",
                                plain_http, "timeout_ms", (json_int_t)timeout, "credentials",
                                credentials, "upstream", upstream);
    m->fetch =
        image_work_start(IMAGE_PULL, (struct image_subject){0}, request, -1, &x->peer->task, e);
    if (!m->fetch)
        return -1;
    image_work_set_patience(m->fetch, TIMEOUTS_OF_SILENCE * timeout);
    return 0;
}

static int follow(struct exchange *x, struct image_work *work, const json_t **result, struct err *e)
{
    json_t *progress = exchange_has_room(x) ? image_work_progress(work) : NULL;
    if (progress)
        exchange_write_line(x, json_pack("{s:o}", "progress", progress));
    return image_work_outcome(work, result, e);
}

/* As image_work_outcome(). The fetch is held meanwhile, which keeps its blobs. */
static int pull(struct exchange *x, struct making *m, const json_t **image, struct err *e)
{
    const json_t *fetched = NULL;
    int outcome = follow(x, m->fetch, &fetched, e);
    if (outcome <= 0)
        return outcome;
    const json_t *id = json_object_get(fetched, "id");
    m->warnings = json_object_get(fetched, "warnings");
    if (!m->build)
        m->build = image_work_start(IMAGE_UNPACK, (struct image_subject){0},
                                    json_pack("{s:O}", "id", id), -1, &x->peer->task, e);
    outcome = m->build ? follow(x, m->build, image, e) : -1;
    if (outcome > 0 && !json_equal(json_object_get(*image, "id"), id))
        return err_set(e, &ERR_INTERNAL, "the image helper unpacked another image");
    return outcome;
}

static json_t *keep_pulled(struct exchange *x, const struct making *m, const json_t *image,
                           struct err *e)
{
    const char *name = m->name.text;
    AUTO_JSON json_t *before = image_find(name, e);
    bool changed = !json_equal(json_object_get(before, "id"), json_object_get(image, "id"));
    json_t *kept = api_keep_image(x, image, name, changed ? "image.pulled" : NULL, e);
    if (kept && core_commit(e) == 0)
        return json_pack("{s:o,s:b,s:O*}", "image", kept, "changed", changed, "warnings",
                         m->warnings);
    json_decref(kept);
    return NULL;
}

int api_pull_image(struct exchange *x, struct err *e)
{
    int usable = api_await_use_of_store(x, "pulled", e);
    if (usable <= 0)
        return usable;
    if (exchange_begins(x) && start_pull(x, making_begin(x), e) < 0)
        return -1;
    struct making *m = x->work;
    exchange_start_stream(x, MEDIA_LINES);
    const json_t *image = NULL;
    int outcome = pull(x, m, &image, e);
    if (outcome == 0)
        return HANDLER_WAIT;
    json_t *last = outcome > 0 ? keep_pulled(x, m, image, e) : NULL;
    if (!last)
        image_event(x->caller.principal, "image.failed", NULL,
                    json_pack("{s:s,s:s}", "name", m->name.text, "code", e->kind->code));
    exchange_write_line(x, last ? last : json_from_err(e));
    return exchange_end_stream(x);
}

static int start_commit(struct exchange *x, struct making *m, struct err *e)
{
    struct fields f = fields_of(x->json, "", "box parent config created_by step name", e);
    const char *box = NULL, *parent = IMAGE_HOST, *created_by = NULL, *name = NULL;
    fields_string(&f, "box", LONGEST_NAME, &box);
    fields_string(&f, "parent", LONGEST_NAME, &parent);
    fields_string(&f, "created_by", LONGEST_TEXT, &created_by);
    fields_string(&f, "step", LONGEST_NAME, &m->step);
    fields_string(&f, "name", LONGEST_NAME, &name);
    const json_t *config = fields_object(&f, "config");
    if (!config)
        fields_refuse(&f, "config", "given");
    if (fields_finish(&f) < 0 || (m->step && api_check_step_key(m->step, e) < 0) ||
        (name && image_check_name(name, false, &m->name, e) < 0))
        return -1;
    AUTO_JSON json_t *beneath = NULL;
    if (strcmp(parent, IMAGE_HOST) != 0 && !(beneath = image_find(parent, e)))
        return -1;
    if (box && (!(x->box = box_find(box, e)) || box_check_alive(x->box, e) < 0 ||
                box_request_check_store(box_backend(x->box), "built", e) < 0))
        return -1;
    json_t *request = json_pack("{s:O?,s:O,s:s*}", "parent", json_object_get(beneath, "id"),
                                "config", config, "created_by", created_by);
    m->build =
        image_work_start(IMAGE_COMMIT, (struct image_subject){.box = box ? x->box->id : NULL},
                         request, -1, &x->peer->task, e);
    return m->build ? 0 : -1;
}

int api_commit_image(struct exchange *x, struct err *e)
{
    if (exchange_begins(x) && start_commit(x, making_begin(x), e) < 0)
        return -1;
    struct making *m = x->work;
    const json_t *image = NULL;
    int outcome = image_work_outcome(m->build, &image, e);
    if (outcome <= 0)
        return outcome;
    json_t *kept = api_keep_image(x, image, *m->name.text ? m->name.text : NULL, "image.built", e);
    if (kept && m->step)
        store_put_build_step(m->step, json_text_at(image, "id", ""));
    return kept ? exchange_reply(x, 201, kept) : -1;
}
