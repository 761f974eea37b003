/* A challenge yields nothing that could break a request, and a file of logins only plain text. */
#include "fuzz.h"

#include "cli/image/auth_file.h"
#include "image/pull/challenge.h"

static void assert_plain(const char *text)
{
    assert(strlen(text) < CHALLENGE_VALUE_SIZE);
    for (; *text; text++)
        assert((uint8_t)*text >= ' ' && *text != 0x7f);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct challenge challenge;
    challenge_parse(slice_of(data, size), &challenge);
    assert_plain(challenge.realm);
    assert_plain(challenge.service);
    assert_plain(challenge.scope);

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
