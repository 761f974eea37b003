/* The routes for a sandbox as a whole. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/compat/creation.h"
#include "daemon/api/daytona/errand.h"
#include "daemon/api/ports.h"
#include "wire/image_name.h"

#include <string.h>
#include <strings.h>

static const char *state_of(const json_t *box)
{
    struct slice state = slice_str(json_text_at(box, "state", ""));
    /* One that is merely idle wakes by itself. */
    if (slice_equals(state, "running") || slice_equals(state, "paused"))
        return strcmp(json_text_at(box, "paused_by", ""), "request") == 0 ? "stopped" : "started";
    if (slice_equals(state, "starting") || slice_equals(state, "restarting"))
        return "starting";
    if (slice_equals(state, "stopped"))
        return "stopped";
    return slice_equals(state, "failed") ? "error" : "destroyed";
}

static json_t *visible_labels(const json_t *labels)
{
    json_t *visible = json_object(), *value;
    const char *key;
    json_object_foreach ((json_t *)labels, key, value)
        if (!text_starts_with(key, DAYTONA_LABELS))
            json_object_set(visible, key, value);
    return visible;
}

static json_int_t whole_units(const json_t *limits, const char *name, uint64_t unit)
{
    double exact = json_number_value(json_object_get(limits, name)) / (double)unit;
    json_int_t whole = (json_int_t)exact;
    return whole + ((double)whole < exact);
}

static json_t *describe(const struct exchange *x, const json_t *box)
{
    const json_t *labels = json_object_get(box, "labels"), *limits = json_object_get(box, "limits");
    const char *id = json_text_at(box, "id", "");
    json_t *sandbox = json_pack(
        "{s:s,s:s,s:s,s:s,s:s,s:s?,s:s,s:o,s:s?,s:s?,s:s+}", "id", id, "name",
        json_text_at(box, "name", id), "organizationId", json_text_at(box, "principal", ""),
        "snapshot", json_text_at(box, "image", ""), "state", state_of(box), "errorReason",
        json_text_at(box, "detail", NULL), "user", json_text_at(labels, DAYTONA_LABEL_USER, "user"),
        "labels", visible_labels(labels), "createdAt", json_text_at(box, "created_at", NULL),
        "autoDestroyAt", json_text_at(box, "expires_at", NULL), "toolboxProxyUrl",
        port_origin_of(x).text, DAYTONA_TOOLBOXES);
    json_object_update_new(
        sandbox,
        json_pack("{s:I,s:I,s:I,s:I,s:i,s:b}", "cpu", whole_units(limits, "cpus", 1), "memory",
                  whole_units(limits, "memory", GIB(1)), "disk",
                  whole_units(limits, "disk", GIB(1)), "autoStopInterval",
                  whole_units(box, "idle", 60), "autoDeleteInterval",
                  json_object_get(labels, DAYTONA_LABEL_EPHEMERAL) ? 0 : -1, "networkBlockAll",
                  !json_array_size(json_object_get(json_object_get(box, "network"), "allow"))));
    /* The SDKs insist on these. No route gives a box's variables back. */
    json_object_update_new(sandbox, json_pack("{s:s,s:{},s:b,s:b,s:i}", "target", DAYTONA_TARGET,
                                              "env", "public", false, "kvm", false, "gpu", 0));
    return sandbox;
}

static int reply_with_box(struct exchange *x)
{
    AUTO_JSON json_t *box = box_describe(x->box);
    return exchange_reply(x, 200, describe(x, box));
}

static int change(struct exchange *x, struct call_request request, struct err *e)
{
    int outcome = errand_call(x, request, e);
    return outcome <= 0 ? outcome : reply_with_box(x);
}

static void release_creation(void *work)
{
    creation_drop(&(struct creation *){work});
}

static int create(struct exchange *x, struct err *e)
{
    if (!x->work) {
        json_t *request = daytona_read_sandbox_request(x->json, e);
        if (!request)
            return -1;
        x->work = creation_begin(x, request, IMAGE_BASE, NULL);
        x->release_work = release_creation;
    }
    json_t *box = NULL;
    int outcome = creation_step(x->work, &box, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 200, describe(x, box));
}

static int show(struct exchange *x, struct err *e)
{
    return x->box->reason ? box_check_alive(x->box, e) : reply_with_box(x);
}

static json_t *read_label_filters(const char *text, struct err *e)
{
    AUTO_JSON json_t *labels = text ? json_parse(slice_str(text), e) : json_object();
    AUTO_JSON json_t *filters = json_array();
    bool is_valid = json_is_object(labels);
    const char *key;
    const json_t *value;
    json_object_foreach (labels, key, value) {
        is_valid = is_valid && json_is_string(value) && !strchr(key, '=');
        if (is_valid)
            json_array_append_new(filters, json_sprintf("%s=%s", key, json_string_value(value)));
    }
    if (is_valid)
        return json_incref(filters);
    err_set(e, &ERR_INVALID, "labels must be a JSON object of strings, with no '=' in a key");
    return NULL;
}

static bool starts_as_asked(const struct exchange *x, const char *name, const json_t *sandbox)
{
    const char *start = exchange_parameter(x, name);
    return !start || strncasecmp(json_text_at(sandbox, name, ""), start, strlen(start)) == 0;
}

static bool is_among(const struct exchange *x, const char *name, const char *value)
{
    for (size_t i = 0; i < x->parameter_count; i++)
        if (strcmp(x->parameters[i].name, name) == 0 && strcmp(x->parameters[i].value, value) == 0)
            return true;
    return !exchange_parameter(x, name);
}

/* A page may be left empty by the filters; the SDKs go on while there is a cursor. */
static int list(struct exchange *x, struct err *e)
{
    uint64_t limit;
    const char *cursor = exchange_parameter(x, "cursor");
    AUTO_JSON json_t *labels = read_label_filters(exchange_parameter(x, "labels"), e);
    if (!labels || exchange_page_size(x, &limit, e) < 0)
        return -1;
    json_t *query = json_pack("{s:O,s:I,s:o*}", "label", labels, "limit", (json_int_t)limit,
                              "after", cursor ? json_lossy(slice_str(cursor)) : NULL);
    int outcome = errand_call(x, (struct call_request){"GET", "/v1/boxes", .query = query}, e);
    if (outcome <= 0)
        return outcome;
    const json_t *page = errand_reply(x), *boxes = json_object_get(page, "items");
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        AUTO_JSON json_t *sandbox = describe(x, json_array_get(boxes, i));
        if (starts_as_asked(x, "id", sandbox) && starts_as_asked(x, "name", sandbox) &&
            is_among(x, "states", json_text_at(sandbox, "state", "")) &&
            is_among(x, "snapshots", json_text_at(sandbox, "snapshot", "")))
            json_array_append(items, sandbox);
    }
    return exchange_reply(
        x, 200,
        json_pack("{s:o,s:s?}", "items", items, "nextCursor", json_text_at(page, "next", NULL)));
}

static int destroy(struct exchange *x, struct err *e)
{
    return change(x, (struct call_request){"DELETE", .path = NATIVE_BOX}, e);
}

/* Of a stopped sandbox, the SDKs expect that only its files are left. */
static int stop(struct exchange *x, struct err *e)
{
    enum { KILLING, PAUSING };
    struct errand *errand = errand_of(x);
    if (json_object_get(json_object_get(x->box->settings, "labels"), DAYTONA_LABEL_EPHEMERAL))
        return destroy(x, e);
    if (errand->stage == KILLING) {
        int killed = x->box->pause == PAUSE_REQUEST ? 1 : errand_kill(x, NULL, e);
        if (killed <= 0)
            return killed;
        errand_end_call(x);
        errand->stage = PAUSING;
    }
    return change(x, (struct call_request){"POST", .path = NATIVE_BOX "/pause"}, e);
}

static int start(struct exchange *x, struct err *e)
{
    return change(x, (struct call_request){"POST", .path = NATIVE_BOX "/resume"}, e);
}

static int set_ttl(struct exchange *x, struct err *e)
{
    uint64_t minutes;
    if (!slice_to_u64(slice_str(x->name), &minutes) || minutes > UINT32_MAX)
        return err_set(e, &ERR_INVALID, "a TTL must be a whole number of minutes");
    if (minutes == 0) {
        daytona_unsupported("removal of a TTL", e);
        return err_remedy(e, "Give a longer one, or create the sandbox with ttlMinutes 0.");
    }
    json_t *body = json_pack("{s:I}", "ttl", (json_int_t)minutes * 60);
    return change(x, (struct call_request){"POST", NATIVE_BOX "/renew", .body = body}, e);
}

static int open_preview(struct exchange *x, struct err *e)
{
    int outcome = errand_call(
        x, (struct call_request){"POST", NATIVE_BOX "/ports/{name}", .name = x->name}, e);
    if (outcome <= 0)
        return outcome;
    const json_t *preview = errand_reply(x);
    return exchange_reply(x, 200,
                          json_pack("{s:s,s:s,s:s}", "sandboxId", x->box->id, "url",
                                    json_text_at(preview, "origin", ""), "token",
                                    json_text_at(preview, "token", "")));
}

static int show_toolbox(struct exchange *x, struct err *e)
{
    (void)e;
    return exchange_reply(x, 200,
                          json_pack("{s:s+}", "url", port_origin_of(x).text, DAYTONA_TOOLBOXES));
}

#define SANDBOXES DAYTONA_ROOT "/sandbox"
#define SANDBOX SANDBOXES "/{id}"

const struct route DAYTONA_SANDBOX_ROUTES[] = {
    {"POST", SANDBOXES, create, .body = BODY_JSON, .for_keys = true},
    {"GET", SANDBOXES, list, "cursor limit id name labels states snapshots", .for_keys = true},
    {"GET", SANDBOX, show, .for_keys = true},
    {"DELETE", SANDBOX, destroy, .for_keys = true},
    {"POST", SANDBOX "/stop", stop, "force", .for_keys = true},
    {"POST", SANDBOX "/start", start, .for_keys = true},
    {"POST", SANDBOX "/ttl/{name}", set_ttl, .for_keys = true},
    {"GET", SANDBOX "/ports/{name}/preview-url", open_preview, .for_keys = true},
    {"GET", SANDBOX "/toolbox-proxy-url", show_toolbox, .for_keys = true},
    {0},
};
