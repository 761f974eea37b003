/* Snapshots, forks and templates. A template is an image or a snapshot. */
#include "daemon/api/e2b/sandbox.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/snapshots/snapshots.h"
#include "wire/image_name.h"

#include <string.h>

enum { MOST_FORKS = 20 };

static const struct {
    const char *id, *image;
} DEFAULT_TEMPLATES[] = {{"base", IMAGE_BASE}, {"code-interpreter-v1", IMAGE_INTERPRETER}};

/* E2B gives each name the tag `default`. */
static char *without_tag(const char *name)
{
    const char *tag = strrchr(name, ':');
    return slice_dup(
        slice_of(name, tag && strcmp(tag, ":default") == 0 ? (size_t)(tag - name) : strlen(name)));
}

json_t *e2b_image_of(const char *template, const char **shipped)
{
    AUTO_FREE char *name = without_tag(template);
    *shipped = NULL;
    for (size_t i = 0; i < ARRAY_LEN(DEFAULT_TEMPLATES); i++)
        if (strcmp(name, DEFAULT_TEMPLATES[i].id) == 0)
            *shipped = DEFAULT_TEMPLATES[i].image;
    return *shipped ? NULL : json_lossy(slice_str(name));
}

/* Without the principal, which the caller need not give either. */
static const char *name_of(const json_t *snapshot)
{
    const char *name = json_text_at(snapshot, "name", ""), *mark = strrchr(name, '~');
    return mark ? mark + 1 : name;
}

static json_t *describe_snapshot(const json_t *snapshot)
{
    return json_pack("{s:s,s:[s]}", "snapshotID", name_of(snapshot), "names", name_of(snapshot));
}

static int take_snapshot(struct exchange *x, struct err *e)
{
    bool begins = exchange_begins(x), has_memory = true;
    if (begins && sandbox_check(x->box, e) < 0)
        return -1;
    struct fields f = fields_of(x->json, "", "name memory", e);
    fields_bool(&f, "memory", &has_memory);
    if (begins && !snapshot_can_keep_processes(x->box))
        e2b_refuse_flag(&f, "memory", true,
                        "A snapshot of this box has its files only. Leave it out, or use a key "
                        "whose profile has the isolation gvisor or microvm.");
    if (fields_finish(&f) < 0)
        return -1;
    json_t *body =
        json_pack("{s:O*,s:b}", "name", fields_get(&f, "name"), "files_only", !has_memory);
    int outcome = job_ask(x, (struct call_request){"POST", E2B_BOX "/snapshot", .body = body}, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 201, describe_snapshot(job_of(x)->reply));
}

static int gather(struct exchange *x, const char *path, struct err *e)
{
    if (!x->items)
        x->items = json_array();
    return job_gather(x, (struct call_request){"GET", .path = path}, x->items, e);
}

static int list_snapshots(struct exchange *x, struct err *e)
{
    uint64_t limit, skipped = 0, position = 0;
    if (exchange_page_size(x, &limit, e) < 0 ||
        exchange_number(x, "nextToken", 0, SNAPSHOTS_MAX, &skipped, e) < 0)
        return -1;
    int outcome = gather(x, "/v1/snapshots", e);
    if (outcome <= 0)
        return outcome;
    const char *box = exchange_parameter(x, "sandboxID"), *given = exchange_parameter(x, "name");
    AUTO_FREE char *name = given ? without_tag(given) : NULL;
    json_t *page = json_array();
    for (size_t i = json_array_size(x->items); i-- > 0;) {
        const json_t *snapshot = json_array_get(x->items, i);
        if ((box && strcmp(box, json_text_at(snapshot, "box", "")) != 0) ||
            (name && strcmp(name, name_of(snapshot)) != 0) || position++ < skipped)
            continue;
        if (json_array_size(page) == limit) {
            AUTO_FREE char *next = mem_format("%zu", (size_t)(skipped + limit));
            exchange_add_header(x, "X-Next-Token", next);
            break;
        }
        json_array_append_new(page, describe_snapshot(snapshot));
    }
    return exchange_reply(x, 200, page);
}

static int delete_snapshot(struct exchange *x, struct err *e)
{
    AUTO_FREE char *name = without_tag(x->name);
    int outcome =
        job_ask(x, (struct call_request){"DELETE", "/v1/snapshots/{name}", .name = name}, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

static int find_template(struct exchange *x, struct err *e)
{
    const char *shipped;
    AUTO_JSON json_t *manifest = NULL;
    int fetched = manifest_fetch(&x->manifest, &x->peer->task, &manifest, e);
    if (fetched <= 0)
        return fetched;
    AUTO_JSON json_t *image = e2b_image_of(x->name, &shipped);
    AUTO_JSON json_t *found =
        image ? caller_resolve_image(&x->caller, manifest, json_string_value(image), e) : NULL;
    if (image && !found)
        return -1;
    return exchange_reply(
        x, 200,
        json_pack("{s:o,s:b}", "templateID", json_lossy(slice_str(x->name)), "public", false));
}

/* Its size is each sandbox's own, so none is given. */
static void add_template(json_t *list, const char *id, const json_t *source)
{
    json_array_append_new(list, json_pack("{s:s,s:[s],s:[s],s:b,s:O*,s:s}", "templateID", id,
                                          "aliases", id, "names", id, "public", false, "createdAt",
                                          json_object_get(source, "created_at"), "envdVersion",
                                          E2B_ENVD_VERSION));
}

static int list_templates(struct exchange *x, struct err *e)
{
    int outcome = job_of(x)->stage == 0 ? gather(x, "/v1/images", e) : 1;
    if (outcome > 0)
        outcome = gather(x, "/v1/snapshots", e);
    if (outcome <= 0)
        return outcome;
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(x->items); i++) {
        const json_t *item = json_array_get(x->items, i), *names = json_object_get(item, "names");
        if (!names)
            add_template(list, name_of(item), item);
        for (size_t j = 0; j < json_array_size(names); j++)
            add_template(list, json_string_value(json_array_get(names, j)), item);
    }
    return exchange_reply(x, 200, list);
}

/* A fork cannot start with a longer ttl than its parent's, so it may have to be renewed.
 * x->position is then the ttl, in milliseconds. */
static json_t *read_fork(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "count timeout", e);
    uint64_t count = 1, timeout = 0;
    fields_uint(&f, "count", 1, MOST_FORKS, &count);
    fields_uint(&f, "timeout", 1, E2B_LONGEST_TIMEOUT, &timeout);
    if (fields_finish(&f) < 0 || sandbox_check(x->box, e) < 0)
        return NULL;
    int64_t ttl = timeout ? SECONDS(timeout) : sandbox_usual_ttl(x->box);
    x->position = ttl > sandbox_ttl(x->box) ? ttl : 0;
    return json_pack("{s:I,s:{s:o*}}", "count", (json_int_t)count, "limits", "ttl",
                     x->position ? NULL : json_thousandths((uint64_t)ttl));
}

/* A step for the next child. Its result is {sandbox}; or {error}, and then the child is gone. */
static int settle_child(struct exchange *x, const char *id, struct err *e)
{
    struct job *job = job_of(x);
    if (!job->kept) {
        int outcome = x->position ? job_ask(x, sandbox_renewal(id, x->position), e) : 1;
        if (outcome == 0)
            return 0;
        AUTO_BOX struct box *child = outcome > 0 ? caller_find_box(&x->caller, id, e) : NULL;
        json_t *sandbox = child ? sandbox_hand_out(x, child, e) : NULL;
        job->kept = sandbox ? json_pack("{s:o}", "sandbox", sandbox)
                            : json_pack("{s:{s:i,s:o}}", "error", "code", e->kind->http_status,
                                        "message", e2b_message(e));
    }
    return json_object_get(job->kept, "sandbox") ||
           job_ask(x, (struct call_request){"DELETE", E2B_BOX, .id = id}, e) != 0;
}

/* x->items is {request}, and then also {boxes, results}. */
static int fork_sandbox(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    if (exchange_begins(x) && !(x->items = json_pack("{s:o}", "request", read_fork(x, e))))
        return -1;
    if (job->stage == 0) {
        json_t *body = json_incref(json_object_get(x->items, "request"));
        int outcome = job_ask(x, (struct call_request){"POST", E2B_BOX "/fork", .body = body}, e);
        if (outcome <= 0)
            return outcome;
        json_object_update_new(
            x->items,
            json_pack("{s:O,s:[]}", "boxes", json_object_get(job->reply, "boxes"), "results"));
    }
    json_t *results = json_object_get(x->items, "results");
    for (const json_t *child;
         (child = json_array_get(json_object_get(x->items, "boxes"), json_array_size(results)));) {
        if (!settle_child(x, json_text_at(child, "id", ""), e))
            return HANDLER_WAIT;
        json_array_append_new(results, job->kept);
        job->kept = NULL;
    }
    return exchange_reply(x, 201, json_incref(results));
}

const struct route E2B_COPY_ROUTES[] = {
    {"POST", "/sandboxes/{id}/snapshots", take_snapshot, .body = BODY_JSON, .for_keys = true},
    {"POST", "/sandboxes/{id}/fork", fork_sandbox, .body = BODY_JSON, .for_keys = true},
    {"GET", "/snapshots", list_snapshots, "sandboxID name limit nextToken", .for_keys = true},
    {"GET", "/templates", list_templates, .for_keys = true},
    {"GET", "/templates/aliases/{name}", find_template, .for_keys = true},
    {"DELETE", "/templates/{name}", delete_snapshot, .for_keys = true},
    {0},
};
