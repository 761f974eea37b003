#include "cli/toolchain/versions.h"

#include "base/fd.h"
#include "base/mem.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLANKS " \t\r"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static void put_line(const char *prefix, char *line, json_t *env)
{
    line[strcspn(line, "#")] = '\0';
    char *rest = NULL, *tool = strtok_r(line, BLANKS, &rest);
    AUTO_BUF struct buf versions = {.max = 255};
    for (const char *version; tool && (version = strtok_r(NULL, BLANKS, &rest));)
        buf_printf(&versions, "%s%s", versions.len ? " " : "", version);
    if (!versions.len || versions.overflowed || tool[strspn(tool, NAME_CHARACTERS)])
        return;
    AUTO_FREE char *name = mem_format("%s_%s_VERSION", prefix, tool);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper(*c));
    const char *own = getenv(name);
    if (!json_object_get(env, name))
        json_object_set_new(env, name, json_lossy(own ? slice_str(own) : buf_slice(&versions)));
}

/* A repository may have planted it, so a link to some other file is not followed. */
static void put_file(const char *prefix, const char *directory, bool trusted, json_t *env)
{
    AUTO_FREE char *path = mem_format("%s/.tool-versions", directory);
    AUTO_BUF struct buf text = {.max = KIB(16)};
    struct stat st;
    if (fstatat(AT_FDCWD, path, &st, trusted ? 0 : AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(st.st_mode) || file_read(AT_FDCWD, path, &text) < 0)
        return;
    AUTO_FREE char *lines = mem_strdup(buf_str(&text));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        put_line(prefix, line, env);
}

void versions_put(const char *prefix, const char *home, json_t *env)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    for (char *end = directory ? strchr(directory, '\0') : NULL; end;
         end = strrchr(directory, '/')) {
        *end = '\0';
        put_file(prefix, directory, false, env);
    }
    put_file(prefix, home, true, env);
}
