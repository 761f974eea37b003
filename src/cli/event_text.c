#include "cli/event_text.h"

#include "base/mem.h"
#include "cli/fields.h"

#include <inttypes.h>
#include <string.h>

/* These take from `data` what they have said; the rest follows as pairs. */
static void put_member(struct buf *out, json_t *data, const char *key, const char *before)
{
    const json_t *value = json_object_get(data, key);
    if (json_is_string(value))
        buf_printf(out, "%s%s", before, json_string_value(value));
    if (json_is_integer(value))
        buf_printf(out, "%s%" PRId64, before, json_integer_at(data, key));
    if (json_array_size(value)) {
        buf_printf(out, "%s", before);
        field_put_list(out, value);
    }
    json_object_del(data, key);
}

static void put_place(struct buf *out, json_t *data)
{
    bool is_v6 = strchr(field_text(data, "host"), ':');
    put_member(out, data, "host", is_v6 ? "[" : "");
    put_member(out, data, "port", is_v6 ? "]:" : ":");
}

static void put_denied(struct buf *out, json_t *data)
{
    put_member(out, data, "message", "");
    put_member(out, data, "grant", "  grant: ");
    json_object_clear(data);
}

static void put_request(struct buf *out, json_t *data)
{
    put_member(out, data, "method", "");
    buf_printf(out, " ");
    put_place(out, data);
    put_member(out, data, "path", "");
    put_member(out, data, "status", " -> ");
    put_member(out, data, "secrets", " with ");
}

static void put_closed(struct buf *out, json_t *data)
{
    put_place(out, data);
    put_member(out, data, "protocol", " ");
    buf_printf(out, ", %s up, %s down, in %s",
               units_size((uint64_t)json_integer_at(data, "bytes_up")).text,
               units_size((uint64_t)json_integer_at(data, "bytes_down")).text,
               units_duration(json_integer_at(data, "duration_ms")).text);
    json_object_del(data, "bytes_up");
    json_object_del(data, "bytes_down");
    json_object_del(data, "duration_ms");
}

static void put_changed(struct buf *out, json_t *data)
{
    buf_printf(out, "revision %.12s", field_text(data, "revision"));
    put_member(out, data, "allowed", "; allowed ");
    put_member(out, data, "revoked", "; revoked ");
    put_member(out, data, "secrets", "; secrets ");
    json_object_del(data, "revision");
    json_object_del(data, "previous");
}

static void put_files(struct buf *out, json_t *data)
{
    put_member(out, data, "process", "process ");
    put_member(out, data, "paths", ": ");
    put_member(out, data, "created", "; created ");
    put_member(out, data, "modified", "; modified ");
    put_member(out, data, "removed", "; removed ");
}

void event_text_put(struct buf *out, const json_t *event)
{
    static const struct {
        const char *type;
        void (*put)(struct buf *out, json_t *data);
    } forms[] = {
        {"network.denied", put_denied},  {"network.request", put_request},
        {"network.closed", put_closed},  {"network.connected", put_place},
        {"network.failed", put_place},   {"network.login", put_place},
        {"policy.changed", put_changed}, {"command.changed", put_files},
        {"command.read", put_files},
    };
    AUTO_JSON json_t *data = json_copy(json_object_get(event, "data"));
    for (size_t i = 0; i < ARRAY_LEN(forms); i++)
        if (field_is(event, "type", forms[i].type))
            forms[i].put(out, data);
    if (out->len && json_object_size(data))
        buf_printf(out, "  ");
    field_put_pairs(out, data);
}

bool event_is_trouble(const json_t *event)
{
    return field_is(event, "type", "limit.hit") || field_is(event, "type", "network.denied") ||
           field_is(event, "type", "network.failed") || field_is(event, "type", "secret.failed") ||
           field_is(event, "type", "box.failed") || field_is(event, "type", "box.rollback_failed");
}
