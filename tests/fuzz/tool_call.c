/* Any schema, value, result and URL are safe to check, and what is redacted is gone. */
#include "fuzz.h"

#include "policy/tools/glob.h"
#include "policy/tools/redact.h"
#include "policy/tools/rules.h"
#include "policy/tools/schema.h"
#include "policy/tools/servers.h"
#include "wire/http.h"

#include <stdlib.h>

#define RULES "[{\"fields\": [\"key\"], \"words\": [\"*@*.*\"], \"texts\": [\"s3cr3t\"]}]"
#define REVISION "{\"tools\": [{\"s.*\": {\"args\": {\"a.b\": {\"matches\": \"x/**\"}}}}]}"

static void try_as_text(struct slice input)
{
    struct slice first;
    struct server_url url;
    slice_split(&input, '\n', &first);
    char *text = slice_dup(first);
    if (text && !strpbrk(text, "*?#\\") && first.len <= GLOB_MAX_PATTERN)
        assert(glob_matches(text, first));
    if (text)
        glob_matches(text, input);
    if (text && server_url_parse(text, &url, &(struct err){0}) == 0)
        assert(url.port && url.target[0] == '/' && http_target_is_valid(slice_str(url.target)));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct err e;
    try_as_text(slice_of(data, size));
    AUTO_JSON json_t *pair = json_parse(slice_of(data, size), &e);
    json_t *value = json_array_get(pair, 1);
    if (!value)
        return 0;
    schema_check(json_array_get(pair, 0), value, "value", &e);
    AUTO_JSON json_t *revision = json_parse(slice_str(REVISION), &e);
    if (tools_check_call(revision, "s.t", value, &e) == 0)
        assert(json_object_get(json_object_get(value, "a"), "b"));
    AUTO_JSON json_t *rules = json_parse(slice_str(RULES), &e);
    AUTO_JSON json_t *result =
        json_pack("{s:O,s:O}", "content", json_array_get(pair, 0), "structuredContent", value);
    redact_result(rules, result);
    if (json_is_string(value))
        assert(!memmem(json_string_value(value), json_string_length(value), "s3cr3t", 6));
    return 0;
}
