/* A spec that the launcher accepts names only safe places, and survives being sent again. */
#include "fuzz.h"

#include "wire/launcher.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct launch_spec spec, again;
    struct err e;
    if (launch_spec_get(slice_of(data, size), &spec, &e) < 0)
        return 0;
    assert(strlen(spec.id) == BOX_ID_SIZE - 1 && !strpbrk(spec.id, "./"));
    for (size_t i = 0; i < spec.grant_count; i++) {
        AUTO_FREE char *path = mem_format("%s/", spec.grants[i].target);
        assert(path[0] == '/' && !strstr(path, "//") && !strstr(path, "/../"));
        assert(strstr(path, "/proc/") != path);
        assert(spec.grants[i].live || !spec.grants[i].writable);
    }
    AUTO_BUF struct buf first = {.max = LAUNCHER_MAX_MESSAGE};
    AUTO_BUF struct buf second = {.max = LAUNCHER_MAX_MESSAGE};
    launch_spec_put(&first, &spec);
    int result = launch_spec_get(buf_slice(&first), &again, &e);
    launch_spec_put(&second, &again);
    assert(result == 0 && fuzz_same(buf_slice(&first), buf_slice(&second)));
    return 0;
}
