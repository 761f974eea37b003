/* Any text is read or refused, as agents.yaml and as a base URL, and what is read can be used. */
#include "fuzz.h"

// NOLINTBEGIN(bugprone-suspicious-include): the targets link only the shared folders
#include "cli/agent/endpoint.c"
#include "cli/agent/rows.c"
// NOLINTEND(bugprone-suspicious-include)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err e;
    struct endpoint to;
    AUTO_FREE char *text = slice_dup(slice_of(data, size));
    if (text && endpoint_parse(text, "U", &to, &e) == 0)
        assert(!strpbrk(to.url, "\"'\\$ \r\n") && to.port);

    AUTO_JSON json_t *values = json_pack("{s:s}", "url", "${url}");
    AUTO_JSON json_t *rows = rows_parse(slice_of(data, size), "A", &e);
    const char *name, *path;
    json_t *row, *content;
    json_object_foreach (rows, name, row) {
        assert(endpoint_parse(json_text_at(row, "url", ""), "U", &to, &e) == 0);
        json_object_foreach (json_object_get(row, "files"), path, content) {
            AUTO_JSON json_t *expanded = rows_expand(json_string_value(content), values);
            assert(json_is_string(expanded) && *path != '/' && !strstr(path, "/../"));
        }
    }
    return 0;
}
