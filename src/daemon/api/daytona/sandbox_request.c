/* What a request to create a sandbox asks of a box. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/fields.h"

#include <string.h>

#define SUPPORTED                                                                                  \
    "name snapshot buildInfo user env labels target cpu memory disk ttlMinutes autoStopInterval "  \
    "autoPauseInterval autoDeleteInterval networkBlockAll networkAllowList domainAllowList"

enum { MOST_MINUTES = 365 * 24 * 60, MOST_UNITS = 1024 * 1024 };

static void refuse_option(struct fields *f, const char *name, const char *remedy)
{
    if (f->failed)
        return;
    AUTO_FREE char *what = mem_format("option %.200s", name);
    f->failed = daytona_unsupported(what, f->e);
    if (remedy)
        err_remedy(f->e, "%s", remedy);
}

/* The SDKs send some options unasked, switched off. */
static bool is_off(const json_t *value)
{
    return json_is_null(value) || json_is_false(value) ||
           (json_is_integer(value) && !json_integer_value(value)) ||
           (json_is_array(value) && !json_array_size(value));
}

static void refuse_others(struct fields *f)
{
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)f->object, key, value)
        if (!text_list_has(slice_str(SUPPORTED), ' ', key) && !is_off(value))
            refuse_option(f, key, NULL);
    const char *target = DAYTONA_TARGET;
    fields_string(f, "target", 255, &target);
    if (strcmp(target, DAYTONA_TARGET) != 0)
        refuse_option(f, "target", "Leave it out, or make it '" DAYTONA_TARGET "'.");
}

/* The SDKs turn an image's name into a Dockerfile of one line. */
static void read_image(struct fields *f, json_t *box)
{
    const char *snapshot = NULL;
    fields_string(f, "snapshot", 255, &snapshot);
    if (snapshot)
        json_object_set_new(box, "image", json_string(snapshot));
    const json_t *build = fields_object(f, "buildInfo");
    if (!build)
        return;
    if (snapshot)
        fields_refuse(f, "buildInfo", "left out if there is a snapshot");
    struct slice name =
        text_without_line_end(slice_str(json_text_at(build, "dockerfileContent", "")));
    if (!slice_skip(&name, "FROM ") || memchr(name.ptr, '\n', name.len) ||
        json_array_size(json_object_get(build, "contextHashes")))
        refuse_option(f, "buildInfo, beyond the name of an image",
                      "Make the image with `hutch build`, and name it as the snapshot.");
    json_object_set_new(box, "image", json_lossy(name));
}

static json_t *read_labels(struct fields *f)
{
    json_t *given = (json_t *)fields_object(f, "labels");
    json_t *labels = given ? json_copy(given) : json_object();
    const char *key, *user = NULL;
    const json_t *value;
    json_object_foreach (labels, key, value)
        if (text_starts_with(key, DAYTONA_LABELS))
            fields_refuse(f, "labels", "free of keys that start with " DAYTONA_LABELS);
    fields_name(f, "user", &user);
    if (user)
        json_object_set_new(labels, DAYTONA_LABEL_USER, json_string(user));
    const json_t *delay = fields_get(f, "autoDeleteInterval");
    if (delay && (!json_is_integer(delay) || json_integer_value(delay) > 0))
        refuse_option(f, "autoDeleteInterval, above 0", "Use ttlMinutes instead.");
    else if (delay && json_integer_value(delay) == 0)
        json_object_set_new(labels, DAYTONA_LABEL_EPHEMERAL, json_string("true"));
    return labels;
}

/* Zero, like nothing, sets nothing. */
static void read_amount(struct fields *f, const char *key, uint64_t most, json_int_t unit,
                        json_t *object, const char *name)
{
    uint64_t count = 0;
    fields_uint(f, key, 0, most, &count);
    if (count)
        json_object_set_new(object, name, json_integer((json_int_t)count * unit));
}

static void read_limits(struct fields *f, json_t *box)
{
    json_t *limits = json_object();
    read_amount(f, "cpu", 1024, 1, limits, "cpus");
    read_amount(f, "memory", MOST_UNITS, GIB(1), limits, "memory");
    read_amount(f, "disk", MOST_UNITS, GIB(1), limits, "disk");
    read_amount(f, "ttlMinutes", MOST_MINUTES, 60, limits, "ttl");
    read_amount(f, "autoStopInterval", MOST_MINUTES, 60, box, "idle");
    read_amount(f, "autoPauseInterval", MOST_MINUTES, 60, box, "idle");
    if (fields_get(f, "ttlMinutes") && !json_object_get(limits, "ttl"))
        json_object_set_new(box, "persistent", json_true());
    json_object_set_new(box, "limits", limits);
}

static struct slice read_list(struct fields *f, const char *key)
{
    const json_t *given = fields_get(f, key);
    if (given && !json_is_string(given))
        fields_refuse(f, key, "a string, with commas between its items");
    return json_slice(given);
}

/* A rule names one address, and would take the rest of a range for a path. */
static void add_rules(struct fields *f, json_t *rules)
{
    struct slice list = read_list(f, "networkAllowList"), item, address;
    while (http_next_item(&list, &item)) {
        if (slice_split(&item, '/', &address) &&
            (!slice_equals(item, "32") || memchr(address.ptr, ':', address.len)))
            refuse_option(f, "networkAllowList, with a range",
                          "List single addresses, as A.B.C.D/32, or use domainAllowList.");
        json_array_append_new(rules, json_lossy(address));
    }
    for (list = read_list(f, "domainAllowList"); http_next_item(&list, &item);)
        json_array_append_new(rules, json_lossy(item));
}

/* With a key, `allow` can only narrow what the key has. */
static void read_network(struct fields *f, json_t *box)
{
    bool is_blocked = false;
    AUTO_JSON json_t *rules = json_array();
    fields_bool(f, "networkBlockAll", &is_blocked);
    add_rules(f, rules);
    if (is_blocked && json_array_size(rules))
        fields_refuse(f, "networkBlockAll", "false if there is an allow list");
    if (is_blocked || json_array_size(rules))
        json_object_set(box, "allow", rules);
}

json_t *daytona_read_sandbox_request(const json_t *body, struct err *e)
{
    if (body && !json_is_object(body)) {
        err_set(e, &ERR_INVALID, "the body must be a JSON object");
        return NULL;
    }
    struct fields f = {.object = body, .prefix = "", .e = e};
    refuse_others(&f);
    AUTO_JSON json_t *box =
        json_pack("{s:O*,s:O*}", "name", fields_get(&f, "name"), "env", fields_get(&f, "env"));
    json_object_set_new(box, "labels", read_labels(&f));
    read_image(&f, box);
    read_limits(&f, box);
    read_network(&f, box);
    return fields_finish(&f) < 0 ? NULL : json_incref(box);
}

const char *daytona_user(const struct box *box)
{
    return json_text_at(json_object_get(box->settings, "labels"), DAYTONA_LABEL_USER, NULL);
}
