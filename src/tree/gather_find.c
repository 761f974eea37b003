#include "tree/gather_find.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "tree/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

static void names_add(struct names *names, char *name)
{
    if ((names->count & (names->count - 1)) == 0)
        names->items = mem_resize(names->items, max_u64(names->count * 2, 1), sizeof(char *));
    names->items[names->count++] = name;
}

void names_free(struct names *names)
{
    while (names->count)
        free(names->items[--names->count]);
    mem_drop(&names->items);
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int names_in_directory(int dir_fd, struct names *out)
{
    AUTO_DIR DIR *listing = dir_list(dir_fd);
    if (!listing)
        return -1;
    for (const char *name; errno = 0, name = dir_next(listing);)
        names_add(out, mem_strdup(name));
    if (errno)
        return -1;
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_bytes);
    return 0;
}

static void go_up(char *path)
{
    char *slash = strrchr(path, '/');
    *(slash ? slash : path) = '\0';
}

static bool go_down(const struct gather *g, char path[PATH_MAX], const char *name, struct stat *st)
{
    size_t len = strlen(path);
    errno = ENAMETOOLONG;
    if (snprintf(path + len, PATH_MAX - len, "%s%s", len ? "/" : "", name) >= (int)(PATH_MAX - len))
        return false;
    if (fstatat(g->root_fd, path, st, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    enum gather_verdict verdict = g->judge(g->rules, path);
    errno = ECANCELED;
    return verdict == GATHER_TAKE || (verdict == GATHER_SEARCH && S_ISDIR(st->st_mode));
}

char *gather_resolve(const struct gather *g, const char *path)
{
    char found[PATH_MAX] = "";
    AUTO_FREE char *pending = mem_strdup(path);
    int links = 0;
    for (char *rest = pending, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0)
            go_up(found);
        if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        struct stat st;
        if (!go_down(g, found, name, &st))
            return NULL;
        if (!S_ISLNK(st.st_mode))
            continue;
        char target[PATH_MAX] = "";
        errno = ELOOP;
        if (++links > MAX_LINKS || readlinkat(g->root_fd, found, target, sizeof target - 1) < 0)
            return NULL;
        go_up(found);
        if (*target == '/')
            *found = '\0';
        rest = mem_format("%s/%s", target, rest ? rest : "");
        free(pending);
        pending = rest;
    }
    return mem_strdup(found);
}

int gather_open(const struct gather *g, const char *path, int flags, struct err *e)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    AUTO_FD int parent =
        beneath_open(g->root_fd, slice_of(path, slash ? slash - path : 0), NULL, e);
    if (parent < 0)
        return -1;
    int fd = openat(parent, *name ? name : ".", flags | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? err_file(e, "cannot read %s in %s", *path ? path : ".", g->root_name) : fd;
}

static bool exists(const struct gather *g, const char *path)
{
    AUTO_FREE char *real = gather_resolve(g, path);
    return real;
}

static int add_matches(const struct gather *g, const char *directory, const char *part,
                       struct names *out, struct err *e)
{
    AUTO_NAMES struct names inside = {0};
    AUTO_FREE char *real = gather_resolve(g, directory);
    AUTO_FD int fd = real ? gather_open(g, real, O_PATH, e) : -1;
    if (real && (fd < 0 || (names_in_directory(fd, &inside) < 0 && errno != ENOTDIR)))
        return fd < 0 ? -1 : err_file(e, "cannot list %s in %s", directory, g->root_name);
    for (size_t i = 0; i < inside.count; i++) {
        const char *name = inside.items[i];
        AUTO_FREE char *path = mem_format("%s/%s", directory, name);
        if ((strcmp(part, name) == 0 || fnmatch(part, name, 0) == 0) && exists(g, path))
            names_add(out, mem_strdup(path));
    }
    if (out->count <= GATHER_MAX_SOURCES)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "more than %d files match", GATHER_MAX_SOURCES);
    return err_remedy(e, "Name the directory that holds them.");
}

static int explain_absence(const struct gather *g, const char *path, struct err *e)
{
    if (errno == ECANCELED) {
        err_set(e, &ERR_NOT_FOUND, "%s is left out of %s", path, g->root_name);
        return err_remedy(e, "%s",
                          g->keeps_owners ? "Name one of the image's own files."
                                          : "Add an exception to .dockerignore.");
    }
    if (errno != ENOENT)
        return err_file(e, "cannot read %s in %s", path, g->root_name);
    err_set(e, &ERR_NOT_FOUND, "there is no %s in %s", path, g->root_name);
    return err_remedy(e, "Check the path; a link cannot lead out of it.");
}

int gather_find(const struct gather *g, const char *pattern, struct names *out, struct err *e)
{
    if (!strpbrk(pattern, "*?[")) {
        if (!exists(g, pattern))
            return explain_absence(g, pattern, e);
        names_add(out, mem_strdup(pattern));
        return 0;
    }
    AUTO_NAMES struct names reached = {0};
    names_add(&reached, mem_strdup("."));
    AUTO_FREE char *parts = mem_strdup(pattern);
    for (char *rest = parts, *part; (part = strsep(&rest, "/"));) {
        if (!*part || strcmp(part, ".") == 0)
            continue;
        AUTO_NAMES struct names before = reached;
        reached = (struct names){0};
        for (size_t i = 0; i < before.count; i++) {
            if (strcmp(part, "..") == 0)
                names_add(&reached, mem_format("%s/..", before.items[i]));
            else if (add_matches(g, before.items[i], part, &reached, e) < 0)
                return -1;
        }
    }
    for (size_t i = 0; i < reached.count; i++)
        names_add(out, mem_strdup(reached.items[i]));
    return 0;
}
