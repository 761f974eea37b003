/* A name that is accepted is safe in a URL, and its spelling reads back as the same place. */
#include "fuzz.h"

#include "base/mem.h"
#include "wire/image_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = slice_dup(slice_of(data, size));
    struct image_name name, again;
    struct err e;
    if (!text || image_name_parse(text, &name, &e) < 0)
        return 0;
    assert(!name.repository[strspn(name.repository, "abcdefghijklmnopqrstuvwxyz0123456789/._-")]);
    assert(!strstr(name.repository, "..") && !*name.tag != !*name.digest);
    int result = image_name_parse(name.text, &again, &e);
    assert(result == 0 && strcmp(name.text, again.text) == 0);
    assert(host_equals(&name.host, &again.host) && name.port == again.port);
    assert(strcmp(name.repository, again.repository) == 0 && name.shipped == again.shipped);
    return 0;
}
