#include "cli/review/reach.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/review/rules.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS_FOLLOWED = 40, MAX_ENTRIES_LISTED = 1000 };

struct walk {
    bool confined;      /* stop on leaving the project */
    bool sees_changes;  /* follow the box's links before the host's */
    const char *marks;  /* given to each change on the way */
    struct buf reached; /* absolute; empty for the root */
};

int reach_open(struct reach *reach, struct err *e)
{
    const struct survey *s = reach->survey;
    reach->links = json_object();
    reach->folded = json_object();
    reach->places = json_object();
    for (const struct review_file *file = s->files; file < s->files + s->count; file++) {
        if (file->after != FILE_LINK)
            continue;
        char target[PATH_MAX] = "";
        AUTO_FD int fd = s->read(s->context, file, true, e);
        if (fd < 0)
            return -1;
        if (read(fd, target, sizeof target - 1) < 0)
            return err_sys(e, "cannot read the link %s", file->path);
        AUTO_JSON json_t *text = json_string_nocheck(target);
        AUTO_FREE char *folded = rules_fold(file->path);
        json_object_set_nocheck(reach->links, file->path, text);
        json_object_set_nocheck(reach->folded, folded, text);
    }
    return 0;
}

void reach_close(struct reach *reach)
{
    json_decref(reach->links);
    json_decref(reach->folded);
    json_decref(reach->places);
}

/* NULL if it is outside the project; empty for the project itself. */
static const char *relative(const struct reach *reach, const char *path)
{
    const char *top = reach->survey->directory;
    size_t len = strlen(top);
    return text_path_is_within(path, top) ? path + len + (path[len] == '/') : NULL;
}

static char *target_at(struct reach *reach, struct walk *walk)
{
    const char *path = buf_str(&walk->reached), *inside = relative(reach, path);
    const struct survey *s = reach->survey;
    struct review_file *file = inside ? review_find(s->files, s->count, inside) : NULL;
    if (file && !file->runnable)
        file->runnable = walk->marks;
    if (inside && walk->sees_changes) {
        AUTO_FREE char *folded = rules_fold(inside);
        const json_t *exact = json_object_get(reach->links, inside);
        const json_t *link = exact ? exact : json_object_get(reach->folded, folded);
        walk->confined |= link != NULL;
        if (link)
            return mem_strdup(json_string_value(link));
    }
    char target[PATH_MAX] = "";
    return readlink(path, target, sizeof target - 1) < 0 ? NULL : mem_strdup(target);
}

/* Goes on from `reached` as the kernel would, but also through names that do not exist. Returns
 * false if it gave up. */
static bool follow(struct reach *reach, struct walk *walk, const char *path)
{
    AUTO_FREE char *text = mem_strdup(path);
    struct buf *at = &walk->reached;
    struct slice rest = slice_str(text), name;
    for (int followed = 0; rest.len;) {
        if (rest.ptr == (const uint8_t *)text && *text == '/')
            at->len = 0;
        if (walk->confined && !relative(reach, buf_str(at)))
            return false;
        slice_split(&rest, '/', &name);
        size_t len = at->len;
        if (slice_equals(name, ".."))
            at->len = inside_parent_len(buf_str(at), len);
        if (name.len == 0 || slice_equals(name, ".") || slice_equals(name, ".."))
            continue;
        if (!buf_printf(at, "/%.*s", (int)name.len, name.ptr))
            return false;
        AUTO_FREE char *target = target_at(reach, walk);
        if (!target)
            continue;
        if (++followed > MAX_LINKS_FOLLOWED)
            return false;
        char *joined =
            mem_format("%s/%.*s", target, (int)rest.len, rest.len ? (char *)rest.ptr : "");
        free(text);
        text = joined;
        rest = slice_str(text);
        at->len = len;
    }
    return !walk->confined || relative(reach, buf_str(at));
}

void reach_mark(struct reach *reach, const char *path, const char *what)
{
    for (int sees_changes = 0; sees_changes < 2; sees_changes++) {
        struct walk walk = {.sees_changes = sees_changes, .marks = what, .reached.max = KIB(16)};
        const char *inside =
            follow(reach, &walk, path) ? relative(reach, buf_str(&walk.reached)) : NULL;
        AUTO_FREE char *folded = inside ? rules_fold(inside) : NULL;
        if (folded && (*folded || !*inside))
            json_object_set_new_nocheck(reach->places, folded,
                                        json_integer((json_int_t)(intptr_t)what));
        buf_free(&walk.reached);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by depth
void reach_mark_tree(struct reach *reach, const char *path, int depth, const char *what)
{
    reach_mark(reach, path, what);
    AUTO_DIR DIR *listing = depth ? opendir(path) : NULL;
    const struct dirent *entry;
    for (int n = 0; listing && n < MAX_ENTRIES_LISTED && (entry = readdir(listing)); n++) {
        if (entry->d_type == DT_REG || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        AUTO_FREE char *child = mem_format("%s/%s", path, entry->d_name);
        reach_mark_tree(reach, child, entry->d_type == DT_LNK ? 0 : depth - 1, what);
    }
}

const char *reach_place_of(const struct reach *reach, const char *folded)
{
    size_t len = strlen(folded);
    /* Hooks may be kept at the top, which does not make all of the project a hook. */
    bool could_be_hook = !strpbrk(folded, "/.");
    for (;; len = inside_parent_len(folded, len)) {
        AUTO_FREE char *above = mem_format("%.*s", (int)len, folded);
        const json_t *what = len || could_be_hook ? json_object_get(reach->places, above) : NULL;
        if (what || len == 0)
            return (const char *)(intptr_t)json_integer_value(what);
    }
}

static const char *judge_target(struct reach *reach, const struct review_file *file, bool changes)
{
    const char *target = json_string_value(json_object_get(reach->links, file->path));
    int parent_len = (int)inside_parent_len(file->path, strlen(file->path));
    struct walk walk = {.confined = true, .sees_changes = changes, .reached.max = KIB(16)};
    buf_printf(&walk.reached, "%s%s%.*s", reach->survey->directory, parent_len ? "/" : "",
               parent_len, file->path);
    AUTO_FREE char *folded =
        follow(reach, &walk, target) ? rules_fold(relative(reach, buf_str(&walk.reached))) : NULL;
    buf_free(&walk.reached);
    if (!folded)
        return "a link that leads out of the project";
    return rules_match(folded) || rules_match_above(folded) || rules_is_git_dir(folded) ||
                   reach_place_of(reach, folded)
               ? "a link onto a file that runs by itself"
               : NULL;
}

void reach_judge_link(struct reach *reach, struct review_file *file)
{
    /* The other changes may be taken with it, or not. */
    for (int changes = 0; changes < 2 && !file->runnable; changes++)
        file->runnable = judge_target(reach, file, changes);
}
