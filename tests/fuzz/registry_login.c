/* No header yields what could break a request or a line, and a file of logins only plain text. */
#include "fuzz.h"

#include "cli/image/auth_file.h"
#include "image/pull/headers.h"

static void assert_plain(const char *text, size_t size)
{
    assert(strlen(text) < size);
    for (; *text; text++)
        assert((uint8_t)*text >= ' ' && *text != 0x7f);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct challenge challenge;
    challenge_parse(slice_of(data, size), &challenge);
    assert_plain(challenge.realm, CHALLENGE_VALUE_SIZE);
    assert_plain(challenge.service, CHALLENGE_VALUE_SIZE);
    assert_plain(challenge.scope, CHALLENGE_VALUE_SIZE);

    AUTO_JSON json_t *warnings = json_array();
    warnings_parse(slice_of(data, size), warnings);
    assert(json_array_size(warnings) <= MOST_WARNINGS);
    /* A byte that is no UTF-8 becomes three. */
    for (size_t i = 0; i < json_array_size(warnings); i++)
        assert_plain(json_plain_text(json_array_get(warnings, i)), 3 * LONGEST_WARNING + 1);

    struct image_name name;
    struct auth_entry entry;
    struct err e;
    image_name_parse("a.test/b/c", &name, &e);
    if (auth_file_find(slice_of(data, size), &name, &entry, &e) < 0)
        return 0;
    assert(!strchr(entry.helper, '/'));
    const char *key;
    json_t *value;
    json_object_foreach (entry.login, key, value)
        assert(json_string_length(value) > 0 &&
               strlen(json_string_value(value)) == json_string_length(value));
    json_decref(entry.login);
    return 0;
}
