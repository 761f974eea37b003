#include "cli/review/choose.h"

#include "base/fd.h"
#include "base/text.h"
#include "cli/print.h"
#include "wire/guest.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* base/path without ".", ".." and needless slashes; NULL if that leaves the top. */
static char *join(const char *base, const char *path)
{
    AUTO_FREE char *both = mem_format("%s/%s", base, path);
    AUTO_BUF struct buf out = {.max = strlen(both) + 1};
    for (struct slice rest = slice_str(both), part; rest.len;) {
        slice_split(&rest, '/', &part);
        if (slice_equals(part, "..")) {
            if (out.len == 0)
                return NULL;
            out.len = inside_parent_len(buf_str(&out), out.len);
        } else if (part.len && !slice_equals(part, ".")) {
            buf_printf(&out, "%s%.*s", out.len ? "/" : "", (int)part.len, part.ptr);
        }
    }
    return mem_strdup(buf_str(&out));
}

/* Of what the user has there; 0 for nothing. */
static mode_t mode_at(const struct review *r, const char *path)
{
    AUTO_FD int fd = path ? inside_open_parent(r->changes.directory_fd, path) : -1;
    struct stat st;
    if (fd < 0 || fstatat(fd, inside_name(path), &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return 0;
    return st.st_mode;
}

static bool choose(struct review *r, const char *path)
{
    bool found = false;
    if (path)
        json_array_append_new(r->scopes, json_string_nocheck(path));
    for (struct review_file *file = r->files; path && file < r->files + r->count; file++) {
        if (*path && !text_path_is_within(file->path, path))
            continue;
        found = file->chosen = true;
        /* The user may mean their directory, in whose place the box has put a link. */
        file->named |= strcmp(file->path, path) == 0 && !S_ISDIR(mode_at(r, path));
    }
    return found;
}

bool choose_covers(const struct review *r, const char *path)
{
    for (size_t i = 0; i < json_array_size(r->scopes); i++) {
        const char *scope = json_string_value(json_array_get(r->scopes, i));
        if (!*scope || text_path_is_within(path, scope))
            return true;
    }
    return false;
}

/* `here` is the working directory within the project, or NULL if it is elsewhere. */
static int choose_one(struct review *r, const char *here, const char *path, struct err *e)
{
    const char *top = r->changes.directory;
    AUTO_FREE char *first = NULL;
    AUTO_FREE char *second = NULL;
    if (text_path_is_within(path, top)) {
        first = join("", path + strlen(top));
    } else if (text_path_is_within(path, GUEST_PROJECT_DIR)) {
        first = join("", path + strlen(GUEST_PROJECT_DIR));
    } else if (text_path_is_within(path, ".") || text_path_is_within(path, "..")) {
        first = join(here ? here : "", path);
    } else if (*path && *path != '/') {
        first = join("", path);
        second = here && !mode_at(r, first) ? join(here, path) : NULL;
    }
    if (choose(r, first) || choose(r, second))
        return 0;
    if (mode_at(r, first) || mode_at(r, second)) {
        print_note("box %s has no change to %s", r->changes.box, path);
        return 0;
    }
    err_set(e, &ERR_NOT_FOUND, "'%.200s' is neither in the project nor among the changes", path);
    return err_remedy(e, "Give paths as `hutch diff %s --stat` lists them.", r->changes.box);
}

int choose_paths(struct review *r, const char *const *paths, struct err *e)
{
    const char *top = r->changes.directory;
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    const char *here = cwd && text_path_is_within(cwd, top) ? cwd + strlen(top) : NULL;
    r->scopes = json_array();
    r->whole = !*paths;
    if (r->whole)
        choose(r, "");
    /* Nothing is known of a project once its box has ended and all has been applied. */
    for (; *top && *paths; paths++)
        if (choose_one(r, here, *paths, e) < 0)
            return -1;
    return 0;
}
