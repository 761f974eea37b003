#include "cli/path.h"

#include "base/mem.h"

#include <string.h>

struct slice path_trimmed(const char *path)
{
    size_t len = strlen(path);
    while (len > 1 && path[len - 1] == '/')
        len--;
    return slice_of(path, len);
}

static struct slice last_component(const char *path)
{
    struct slice rest = path_trimmed(path), part;
    while (slice_split(&rest, '/', &part)) {
    }
    return part;
}

struct slice path_name(const char *path)
{
    struct slice name = last_component(path);
    return slice_equals(name, ".") || slice_equals(name, "..") ? slice_str("") : name;
}

char *path_parent(const char *path)
{
    size_t len = path_trimmed(path).len - last_component(path).len;
    return len ? slice_dup(slice_of(path, len)) : mem_strdup(".");
}

char *path_join(const char *directory, struct slice name)
{
    struct slice start = path_trimmed(directory);
    return mem_format("%.*s%s%.*s", (int)start.len, directory, slice_equals(start, "/") ? "" : "/",
                      (int)name.len, (const char *)name.ptr);
}
