#include "guest/path.h"

#include "base/buf.h"
#include "base/mem.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

int path_split(const char *path, struct path_parts *out, struct err *e)
{
    size_t end = strlen(path);
    while (end && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start && path[start - 1] != '/')
        start--;
    struct slice name = slice_of(path + start, end - start);
    if (!name.len || slice_equals(name, ".") || slice_equals(name, ".."))
        return err_set(e, &ERR_INVALID, "%s does not end in a file's name", path);
    errno = ENAMETOOLONG;
    if (!slice_to_str(name, out->name, sizeof out->name) ||
        !slice_to_str(start ? slice_of(path, start) : slice_str("./"), out->parent, PATH_MAX))
        return err_file(e, "%s", path);
    return 0;
}

static int make_directory(const char *path, struct err *e)
{
    struct stat st;
    bool exists = stat(path, &st) == 0;
    if (!exists && mkdir(path, 0777) == 0)
        return 0;
    /* Someone else may have made it in between. */
    if (!exists && (errno != EEXIST || stat(path, &st) < 0))
        return err_file(e, "cannot make the directory %s", path);
    if (!S_ISDIR(st.st_mode))
        return err_set(e, &ERR_NOT_FILE, "%s is not a directory", path);
    return 0;
}

int path_make_directories(const char *path, struct err *e)
{
    AUTO_FREE char *prefix = mem_strdup(path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (make_directory(prefix, e) < 0)
            return -1;
        *slash = '/';
    }
    return make_directory(path, e);
}

int path_follow_links(char path[PATH_MAX], struct err *e)
{
    for (int i = 0; i < MAX_LINKS; i++) {
        char target[PATH_MAX];
        ssize_t len = readlink(path, target, sizeof target - 1);
        if (len < 0)
            return 0;
        target[len] = '\0';
        const char *slash = strrchr(path, '/');
        size_t kept = target[0] == '/' || !slash ? 0 : (size_t)(slash + 1 - path);
        errno = ENAMETOOLONG;
        if (!slice_to_str(slice_str(target), path + kept, PATH_MAX - kept))
            return err_file(e, "cannot follow %s", path);
    }
    errno = ELOOP;
    return err_file(e, "cannot follow %s", path);
}
