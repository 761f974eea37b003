#include "cli/toolchain/toolchain.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/fields.h"
#include "cli/path.h"
#include "cli/print.h"
#include "cli/toolchain/hiding.h"
#include "cli/toolchain/kits.h"
#include "cli/toolchain/search_path.h"
#include "cli/toolchain/versions.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define AUTO_GLOB __attribute__((cleanup(globfree)))

struct finder {
    char *home; /* empty if there is none */
    struct grants *grants;
    json_t *env;
    struct search_path path;
    struct buf found; /* names, with a comma before each */
};

static void finder_free(struct finder *f)
{
    free(f->home);
    buf_free(&f->path.first);
    buf_free(&f->path.last);
    buf_free(&f->path.left_out);
    buf_free(&f->found);
}

/* For the caller to free; NULL at the end. */
static char *next_word(const char **list)
{
    if (!*list || !**list)
        return NULL;
    size_t len = strcspn(*list, " ");
    char *word = slice_dup(slice_of(*list, len));
    *list += len + ((*list)[len] == ' ');
    return word;
}

static void find(const char *directory, const char *pattern, glob_t *out)
{
    AUTO_BUF struct buf text = {.max = KIB(16)};
    for (const char *c = directory; *c; c++)
        buf_printf(&text, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    if (strcmp(pattern, ".") != 0)
        buf_printf(&text, "/%s", pattern);
    glob(buf_str(&text), 0, NULL, out);
}

static bool is_directory(const char *path)
{
    struct stat st;
    return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

/* Whether `inner` is, or is within, `outer`, however either is spelled. */
static bool really_holds(const char *outer, const char *inner)
{
    AUTO_FREE char *top = realpath(outer, NULL);
    AUTO_FREE char *real = realpath(inner, NULL);
    return top && real && (strcmp(top, "/") == 0 || text_path_is_within(real, top));
}

/* A home, and the places in it where every program keeps its settings and its logins. */
static bool is_too_wide(const struct finder *f, const char *path)
{
    static const char *const wide[] = {"",      "/.config", "/.cache", "/.local/share",
                                       "/.ssh", "/.gnupg",  "/.aws",   "/.local/state"};
    for (size_t i = 0; i < ARRAY_LEN(wide); i++) {
        AUTO_FREE char *place = mem_format("%s%s", f->home, wide[i]);
        if (really_holds(path, place))
            return true;
    }
    return really_holds(path, "/etc") || really_holds(path, "/run") || really_holds(path, "/tmp");
}

/* The toolchain that is this directory or holds it, or NULL. */
static struct grant *granted(const struct finder *f, const char *path)
{
    for (struct grant *g = f->grants->items; g < f->grants->items + f->grants->count; g++)
        if (g->hidden && text_path_is_within(path, g->place.target))
            return g;
    return NULL;
}

static void hide_for_kit(struct grant *grant, const struct kit *kit)
{
    for (const char *list = kit->hidden; list && *list;) {
        AUTO_FREE char *name = next_word(&list);
        hiding_add(grant, name);
    }
    if (kit->only_programs && slice_equals(path_name(grant->place.target), kit->programs))
        hiding_leave_programs(grant);
}

static int grant_directory(struct finder *f, const char *path, const struct kit *kit, struct err *e)
{
    struct grant *grant = granted(f, path);
    /* Two kits may share a directory, as with N_PREFIX=~/.local. The rules of both hold. */
    if (grant && kit && strcmp(grant->place.target, path) == 0)
        hide_for_kit(grant, kit);
    if (grant || search_path_is_system(path))
        return 0;
    if (is_too_wide(f, path)) {
        err_set(e, &ERR_FORBIDDEN, "--toolchain: %s holds more than programs", path);
        return err_remedy(e, "Name the directory of one toolchain, or use `--toolchain auto`.");
    }
    grant = grants_add_toolchain(f->grants, path, e);
    if (!grant)
        return -1;
    if (kit)
        hide_for_kit(grant, kit);
    return hiding_find_credentials(grant, e);
}

static void set_variable(struct finder *f, const char *name, const char *value)
{
    if (value && !json_object_get(f->env, name))
        json_object_set_new(f->env, name, json_exact(slice_str(value)));
}

static void note_found(struct finder *f, const char *name)
{
    AUTO_FREE char *item = mem_format(" %s", name);
    if (!text_list_has(buf_slice(&f->found), ',', item))
        buf_printf(&f->found, ",%s", item);
}

static int highest_first(const void *a, const void *b)
{
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

static void offer_programs(const char *top, const char *patterns, struct buf *out)
{
    while (patterns && *patterns) {
        AUTO_FREE char *pattern = next_word(&patterns);
        AUTO_GLOB glob_t found = {0};
        find(top, pattern, &found);
        if (found.gl_pathc)
            qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, highest_first);
        for (size_t i = 0; i < found.gl_pathc; i++)
            if (!strchr(found.gl_pathv[i], ':'))
                buf_printf(out, "%s:", found.gl_pathv[i]);
    }
}

/* What the caller's PATH already chooses of it stays as it is. */
static int add_kit(struct finder *f, const struct kit *kit, const char *top, bool named,
                   struct err *e)
{
    for (const char *parts = kit->parts ? kit->parts : "."; *parts;) {
        AUTO_FREE char *pattern = next_word(&parts);
        AUTO_GLOB glob_t found = {0};
        find(top, pattern, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            if (is_directory(found.gl_pathv[i]) &&
                grant_directory(f, found.gl_pathv[i], kit, e) < 0)
                return -1;
    }
    if (kit->variable && !kit->box_has_own)
        set_variable(f, kit->variable, top);
    for (const char *names = kit->copied; names && *names;) {
        AUTO_FREE char *name = next_word(&names);
        set_variable(f, name, getenv(name));
    }
    if (kit->pins)
        versions_put(kit->pins, f->home, f->env);
    bool comes_first = named && !search_path_enters(top);
    offer_programs(top, kit->programs, comes_first ? &f->path.first : &f->path.last);
    note_found(f, kit->name);
    return 0;
}

/* Absolute, with the links that it was named by unless it has dots or is relative. */
static char *plain_path(const char *path)
{
    AUTO_FREE char *ended = mem_format("%s/", path);
    if (*path != '/' || strstr(ended, "/./") || strstr(ended, "/../") || strstr(path, "//"))
        return realpath(path, NULL);
    return slice_dup(path_trimmed(path));
}

static bool looks_like(const struct kit *kit, const char *top)
{
    AUTO_GLOB glob_t found = {0};
    find(top, kit->sign, &found);
    return found.gl_pathc > 0;
}

/* Where the caller has it, or NULL. */
static char *locate(const struct finder *f, const struct kit *kit)
{
    const char *moved = kit->variable ? getenv(kit->variable) : NULL;
    if (moved && *moved == '/') {
        AUTO_FREE char *top = plain_path(moved);
        bool usable = top && looks_like(kit, top) && (kit->parts || !is_too_wide(f, top));
        return usable ? mem_strdup(top) : NULL;
    }
    for (const char *places = kit->places; *f->home && *places;) {
        AUTO_FREE char *place = next_word(&places);
        AUTO_FREE char *top = path_join(f->home, slice_str(place));
        if (looks_like(kit, top))
            return mem_strdup(top);
    }
    return NULL;
}

/* Every kit, or those at or beneath `only`. */
static int add_kits(struct finder *f, const char *only, struct err *e)
{
    for (const struct kit *kit = KITS; kit < KITS + KIT_COUNT; kit++) {
        AUTO_FREE char *top = locate(f, kit);
        if (!top || (only && !really_holds(only, top)))
            continue;
        if (add_kit(f, kit, top, only, e) < 0)
            return -1;
    }
    return 0;
}

static bool is_a_kit(const struct finder *f, const char *path)
{
    for (const struct kit *kit = KITS; kit < KITS + KIT_COUNT; kit++) {
        AUTO_FREE char *top = locate(f, kit);
        if (top && really_holds(path, top) && really_holds(top, path))
            return true;
    }
    return false;
}

static int add_named(struct finder *f, const char *typed, struct err *e)
{
    AUTO_FREE char *path = plain_path(typed);
    if (!path || !is_directory(path)) {
        err_set(e, &ERR_NOT_FOUND, "--toolchain: %s is not a directory", typed);
        return err_remedy(e, "Give `auto`, or a directory such as ~/.nvm.");
    }
    if (is_a_kit(f, path) && !really_holds(path, f->home))
        return add_kits(f, path, e);
    if (grant_directory(f, path, NULL, e) < 0)
        return -1;
    AUTO_FREE char *bin = path_join(path, slice_str("bin"));
    offer_programs(path, is_directory(bin) ? "bin" : ".", &f->path.first);
    note_found(f, path);
    return 0;
}

static void report(struct finder *f, const json_t *request)
{
    if (f->found.len)
        print_note("toolchains:%s; their credentials are hidden, and writes stay in the box",
                   buf_str(&f->found) + 1);
    else
        print_note("--toolchain found none in %s. Name a directory with --toolchain DIR.",
                   *f->home ? f->home : "HOME, which is not set");
    struct buf *left_out = &f->path.left_out;
    if (left_out->len)
        print_note("on your PATH but not in the box: %.*s. Add one with --toolchain DIR.",
                   (int)left_out->len - 1, left_out->data);
    const char *image = json_text_at(request, "image", "host");
    if (strcmp(image, "host") != 0)
        print_note("warning: toolchains replace the PATH of %s, and may need libraries that only "
                   "this machine has",
                   image);
}

static char *callers_home(void)
{
    const char *home = getenv("HOME");
    char *plain = home && *home == '/' ? plain_path(home) : NULL;
    return plain ? plain : mem_strdup("");
}

int toolchain_add_directory(const char *path, struct grants *grants, struct err *e)
{
    AUTO_FREE char *home = callers_home();
    return grant_directory(&(struct finder){.home = home, .grants = grants}, path, NULL, e);
}

int toolchain_add(const struct args *args, struct grants *grants, json_t *request, struct err *e)
{
    if (!args_has(args, OPT_TOOLCHAIN))
        return 0;
    const struct buf list = {.max = KIB(32)};
    __attribute__((cleanup(finder_free))) struct finder f = {
        callers_home(), grants, field_object(request, "env"), {list, list, list}, list};
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, OPT_TOOLCHAIN, &cursor));)
        if ((strcmp(text, "auto") == 0 ? add_kits(&f, NULL, e) : add_named(&f, text, e)) < 0)
            return -1;
    AUTO_JSON json_t *path = search_path_make(&f.path, grants, *f.home ? f.home : "/home");
    if (!json_object_get(f.env, "PATH"))
        json_object_set(f.env, "PATH", path);
    report(&f, request);
    return 0;
}
