#include "cli/executable.h"

#include "base/buf.h"
#include "base/mem.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool executable_is_at(const char *path)
{
    struct stat st;
    return stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0;
}

char *executable_find(const char *directories, const char *name)
{
    for (struct slice rest = slice_str(directories), entry; rest.len;) {
        slice_split(&rest, ':', &entry);
        char *path = mem_format("%.*s/%s", (int)entry.len, (const char *)entry.ptr, name);
        if (slice_starts_with(entry, "/") && executable_is_at(path))
            return path;
        free(path);
    }
    return NULL;
}
