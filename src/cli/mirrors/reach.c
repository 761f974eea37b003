#include "cli/mirrors/reach.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/mirrors/mirrors.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 256 };

static char **distrusted;
static size_t distrusted_count;

void mirrors_distrust(const char *path)
{
    distrusted = mem_resize(distrusted, distrusted_count + 1, sizeof *distrusted);
    distrusted[distrusted_count++] = mem_strdup(strcmp(path, "/") == 0 ? "" : path);
}

const char *reach_home(void)
{
    const char *path = getenv("HOME");
    if (path && path[0] == '/')
        return path;
    const struct passwd *account = getpwuid(getuid());
    return account ? account->pw_dir : "/nonexistent";
}

/* A working directory that holds the caller's home is no project: it has all their own settings. */
static char *find_project(void)
{
    char *project = getcwd(NULL, 0);
    AUTO_FREE char *home = realpath(reach_home(), NULL);
    if (project && (strcmp(project, "/") == 0 || (home && text_path_is_within(home, project))))
        mem_drop(&project);
    return project;
}

static bool is_inside(const char *path, const char *project)
{
    for (size_t i = 0; i < distrusted_count; i++)
        if (text_path_is_within(path, distrusted[i]))
            return true;
    return project && text_path_is_within(path, project);
}

/* Every step counts, since a box can point a link of its own anywhere. Cuts path short as it goes.
 */
// NOLINTNEXTLINE(misc-no-recursion): links_left bounds it
static bool passes_inside(char *path, const char *project, int *links_left)
{
    for (char *slash; (slash = strrchr(path, '/'));) {
        AUTO_FREE char *real = realpath(path, NULL);
        if (is_inside(path, project) || (real && is_inside(real, project)))
            return true;
        AUTO_FREE char *target = mem_zalloc(PATH_MAX + 1);
        bool is_link = readlink(path, target, PATH_MAX) > 0;
        *slash = '\0';
        if (!is_link)
            continue;
        AUTO_FREE char *next =
            target[0] == '/' ? mem_strdup(target) : mem_format("%s/%s", path, target);
        if (--*links_left < 0 || passes_inside(next, project, links_left))
            return true;
    }
    return false;
}

bool reach_includes(const char *path)
{
    AUTO_FREE char *project = find_project();
    AUTO_FREE char *absolute = mem_format("%s%s", path[0] == '/' ? "" : "/", path);
    return passes_inside(absolute, project, &(int){MAX_LINKS});
}
