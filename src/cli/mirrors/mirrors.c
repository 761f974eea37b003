#include "cli/mirrors/mirrors.h"

#include "base/blame.h"
#include "base/mem.h"
#include "cli/mirrors/finders.h"

#include <string.h>

static int find(const char *preset, json_t *mirror, struct err *e)
{
    static const struct {
        const char *preset;
        mirror_finder *find;
    } finders[] = {
        {"apt", find_apt}, {"cargo", find_cargo}, {"go", find_go},
        {"npm", find_npm}, {"pip", find_pip},
    };
    for (size_t i = 0; i < ARRAY_LEN(finders); i++)
        if (strcmp(finders[i].preset, preset) == 0)
            return finders[i].find(mirror, e);
    return err_set(e, &ERR_INVALID, "there is no such package preset");
}

json_t *mirrors_find(const json_t *presets, struct err *e)
{
    AUTO_JSON json_t *mirrors = json_object();
    for (size_t i = 0; i < json_array_size(presets); i++) {
        const char *preset = json_string_value(json_array_get(presets, i));
        AUTO_JSON json_t *mirror = json_pack("{s[]}", "urls");
        int status = find(preset, mirror, e);
        if (status == 0 && json_array_size(json_object_get(mirror, "urls")) == 0) {
            status = err_set(e, &ERR_INVALID, "your settings name no http or https mirror");
            err_remedy(e, "Give your package manager one; docs/packages.md lists the settings.");
        }
        if (status < 0) {
            err_blame(e, "@%s", preset);
            return NULL;
        }
        json_object_set(mirrors, preset, mirror);
    }
    return json_incref(mirrors);
}
