#include "cli/build/paths.h"

#include "base/buf.h"
#include "base/mem.h"

#include <string.h>

char *paths_clean(const char *directory, const char *path)
{
    AUTO_FREE char *whole = mem_format("/%s/%s", *path == '/' ? "" : directory, path);
    char *out = mem_zalloc(strlen(whole) + 1), *end = out;
    for (char *rest = whole, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0 && end > out)
            *(end = strrchr(out, '/')) = '\0';
        else if (*name && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            end = stpcpy(stpcpy(end, "/"), name);
    }
    if (end == out)
        stpcpy(out, "/");
    return out;
}

bool paths_climb_out(const char *path)
{
    int depth = 0;
    for (struct slice rest = slice_str(path), name; rest.len && depth >= 0;) {
        slice_split(&rest, '/', &name);
        depth += slice_equals(name, "..") ? -1 : name.len && !slice_equals(name, ".");
    }
    return depth < 0;
}
