#include "image/manifest.h"

#include "base/mem.h"
#include "base/units.h"

#include <string.h>

static const struct {
    const char *key;
    bool is_list;
} SETTINGS[] = {
    {"Env", true}, {"WorkingDir", false}, {"User", false}, {"Entrypoint", true}, {"Cmd", true}};

static bool is_text_list(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_plain_text(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

json_t *config_settings(const json_t *given, struct err *e)
{
    if (given && !json_is_null(given) && !json_is_object(given)) {
        err_set(e, &ERR_BAD_IMAGE, "the image's `config` is not an object");
        return NULL;
    }
    AUTO_JSON json_t *settings = json_object();
    for (size_t i = 0; i < ARRAY_LEN(SETTINGS); i++) {
        json_t *value = json_object_get(given, SETTINGS[i].key);
        if (!value || json_is_null(value))
            continue;
        if (SETTINGS[i].is_list ? !is_text_list(value) : !json_plain_text(value)) {
            err_set(e, &ERR_BAD_IMAGE, "the image's %s is not %s without NUL", SETTINGS[i].key,
                    SETTINGS[i].is_list ? "a list of strings" : "a string");
            return NULL;
        }
        if (json_array_size(value) || json_string_length(value))
            json_object_set(settings, SETTINGS[i].key, value);
    }
    AUTO_BUF struct buf text = {.max = CONFIG_MAX_SETTINGS};
    json_write(&text, settings);
    if (text.overflowed) {
        err_set(e, &ERR_BAD_IMAGE, "the image's environment and command are larger than %s",
                units_size(CONFIG_MAX_SETTINGS).text);
        return NULL;
    }
    return json_incref(settings);
}

static int read_diff_ids(const json_t *rootfs, size_t layer_count, struct config *out,
                         struct err *e)
{
    const json_t *diff_ids = json_object_get(rootfs, "diff_ids");
    if (strcmp(json_text_at(rootfs, "type", ""), "layers") != 0 ||
        json_array_size(diff_ids) != layer_count || layer_count > MANIFEST_MAX_LAYERS)
        return err_set(e, &ERR_BAD_IMAGE, "the configuration does not list the image's %zu layers",
                       layer_count);
    for (size_t i = 0; i < layer_count; i++)
        if (!digest_parse(json_plain_text(json_array_get(diff_ids, i)), &out->diff_ids[i]))
            return err_set(e, &ERR_BAD_IMAGE, "layer %zu has no SHA-256 diff_id", i + 1);
    return 0;
}

int config_parse(struct slice text, size_t layer_count, struct config *out, struct err *e)
{
    AUTO_JSON json_t *document = document_parse(text, "the image's configuration", e);
    if (!document)
        return -1;
    const char *os = json_text_at(document, "os", "");
    const char *architecture = json_text_at(document, "architecture", "");
    if ((*os && strcmp(os, "linux") != 0) ||
        (*architecture && strcmp(architecture, MANIFEST_ARCHITECTURE) != 0))
        return err_set(e, &ERR_BAD_IMAGE, "the image is for %.20s/%.20s, and this is linux/%s", os,
                       architecture, MANIFEST_ARCHITECTURE);
    if (read_diff_ids(json_object_get(document, "rootfs"), layer_count, out, e) < 0)
        return -1;
    out->settings = config_settings(json_object_get(document, "config"), e);
    if (!out->settings)
        return -1;
    out->on_host = strcmp(json_text_at(document, ON_HOST_KEY, ""), ON_HOST_VALUE) == 0;
    out->document = json_incref(document);
    return 0;
}

void config_free(struct config *config)
{
    json_decref(config->document);
    json_decref(config->settings);
    config->document = config->settings = NULL;
}
