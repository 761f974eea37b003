#include "daemon/core/telemetry/content.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

enum { LARGEST_EVENT = 64 * 1024, LARGEST_MEMBER = 4 * 1024 };

static const struct {
    const char *types; /* how they start */
    const char *members;
} HARMLESS[] = {
    {"", "counts"},
    {"api.", "host"},
    {"approval.", "id kind answer by"},
    {"box.", "name image isolation profile parent family children limits reason by snapshot "
             "expires_at on_behalf_of stop action"},
    {"browser.", "action outcome"},
    {"budget.", "cap scope name"},
    {"code.", "context language reason"},
    {"command.", "reason error user"},
    {"file.", "error"},
    {"image.", "image"},
    {"key.", "key principal"},
    {"limit.", "limit"},
    {"memory.", "id ids scope session by"},
    {"model.", "host provider model"},
    {"network.", "host address protocol method rule secret secrets"},
    {"outcome.", "outcome"},
    {"policy.", "revision previous allowed revoked secrets"},
    {"replay.", "step error"},
    {"secret.", "name action expires_at"},
    {"server.", "server box digest"},
    {"snapshot.", "snapshot"},
    {"stop.", "stop kind name by"},
    {"tool.", "tool server decision on_behalf_of"},
};

static bool is_harmless(const char *type, const char *key, const json_t *value)
{
    if (json_is_number(value) || json_is_boolean(value))
        return true;
    for (size_t i = 0; i < ARRAY_LEN(HARMLESS); i++)
        if (text_starts_with(type, HARMLESS[i].types) &&
            text_list_has(slice_str(HARMLESS[i].members), ' ', key))
            return json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) <= LARGEST_MEMBER;
    return false;
}

json_t *content_select(const char *type, const json_t *data, bool with_content)
{
    if (with_content && json_dumpb(data, NULL, 0, JSON_COMPACT) <= LARGEST_EVENT)
        return json_copy((json_t *)data);
    json_t *kept = json_object(), *value;
    const char *key;
    json_object_foreach ((json_t *)data, key, value)
        if (is_harmless(type, key, value))
            json_object_set(kept, key, value);
    if (with_content)
        json_object_set_new(kept, "content_dropped", json_true());
    return kept;
}
