#include "cli/review/repository.h"

#include "base/text.h"
#include "cli/print.h"
#include "cli/review/git.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const char *const COMMAND_KEYS[] = {
    "core.fsmonitor", "core.editor",       "core.pager",     "core.sshcommand", "core.askpass",
    "filter.*",       "diff.external",     "diff.*.command", "diff.*.textconv", "merge.*.driver",
    "hook.*.command", "credential*helper", "gpg*.program",   "alias.*",
};

static char *path_from(const char *directory, size_t len, const char *path)
{
    const char *home = getenv("HOME");
    if (home && text_starts_with(path, "~/"))
        return mem_format("%s%s", home, path + 1);
    return *path == '/' ? mem_strdup(path) : mem_format("%.*s/%s", (int)len, directory, path);
}

static void mark_programs(struct reach *reach, const char *top, char *command)
{
    for (char *word; (word = strsep(&command, " \t\"'!;&|"));) {
        AUTO_FREE char *path = path_from(top, strlen(top), word);
        struct stat st;
        if (strpbrk(word, "./") && (stat(path, &st) < 0 || !S_ISDIR(st.st_mode)))
            reach_mark(reach, path, "run by this repository's settings");
    }
}

static void mark_setting(struct reach *reach, const char *top, const char *origin, const char *key,
                         char *value)
{
    if (strcmp(key, "include.path") == 0 || fnmatch("includeif.*.path", key, 0) == 0) {
        AUTO_FREE char *path = path_from(origin, inside_parent_len(origin, strlen(origin)), value);
        reach_mark(reach, path, "included in this repository's settings");
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(COMMAND_KEYS); i++) {
        if (fnmatch(COMMAND_KEYS[i], key, 0) == 0) {
            mark_programs(reach, top, value);
            return;
        }
    }
}

static int ask(const struct reach *reach, const char *git_dir, const char *const *argv,
               struct buf *out, struct err *e)
{
    struct git_call call = {.place = GIT_READ_SETTINGS,
                            .git_dir = git_dir,
                            .argv = argv,
                            .failure = "cannot tell which files are its hooks"};
    return git_read(reach->survey->scratch, &call, out, e);
}

bool repository_mark(struct reach *reach, const char *top, bool *sha256)
{
    AUTO_FREE char *git_dir = mem_format("%s/.git", top);
    struct stat st;
    if (stat(git_dir, &st) < 0)
        return false;
    AUTO_BUF struct buf hooks = {.max = KIB(16)}, settings = {.max = MIB(16)};
    struct err e = {0};
    if (ask(reach, git_dir, GIT_ARGV("rev-parse", "--git-path", "hooks"), &hooks, &e) < 0 ||
        ask(reach, git_dir, GIT_ARGV("config", "--list", "--show-origin", "-z"), &settings, &e) <
            0) {
        /* A git that cannot read the repository runs nothing in it either. */
        if (e.kind != &ERR_NO_GIT)
            print_note("warning: %s: %s", git_dir, e.cause);
        return true;
    }
    hooks.len = text_without_line_end(buf_slice(&hooks)).len;
    AUTO_FREE char *hooks_path = path_from(top, strlen(top), buf_str(&hooks));
    reach_mark_tree(reach, hooks_path, 1, "this repository's hooks");

    for (struct slice rest = buf_slice(&settings), origin, value, key; rest.len;) {
        slice_split(&rest, '\0', &origin);
        slice_split(&rest, '\0', &value);
        slice_split(&origin, ':', &key);
        slice_split(&value, '\n', &key);
        AUTO_FREE char *origin_text = slice_dup(origin);
        AUTO_FREE char *key_text = slice_dup(key);
        AUTO_FREE char *value_text = slice_dup(value);
        if (sha256 && slice_equals(key, "extensions.objectformat"))
            *sha256 = slice_equals(value, "sha256");
        mark_setting(reach, top, origin_text, key_text, value_text);
    }
    return true;
}
