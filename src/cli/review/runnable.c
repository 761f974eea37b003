#include "cli/review/runnable.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/review/repository.h"
#include "cli/review/rules.h"
#include "cli/variable.h"
#include "policy/yaml_tree.h"

#include <stdlib.h>
#include <string.h>

enum { SETTINGS_DEPTH = 3 };
#define MAX_TESTED_SIZE MIB(4)

static const char *const PARTS_OF_REPOSITORY[] = {
    "HEAD", "config", "config.worktree", "commondir", "objects", "refs", "hooks"};

/* Sets *whole unless it is beyond the ceiling. */
static int read_side(const struct survey *s, const struct review_file *file, bool after,
                     struct buf *out, bool *whole, struct err *e)
{
    if ((after ? file->after : file->before) == FILE_ABSENT)
        return 0;
    AUTO_FD int fd = s->read(s->context, file, after, e);
    if (fd < 0)
        return -1;
    ssize_t got;
    while ((got = fd_read_into(fd, out, KIB(64))) > 0) {
    }
    *whole = *whole && got == 0;
    return 0;
}

/* A policy can have any name, but has these two keys at its top. */
static bool is_policy(struct slice text)
{
    AUTO_YAML_TREE struct yaml_tree tree = {.name = ""};
    return yaml_tree_read(&tree, text, &(struct err){0}) == 0 &&
           json_object_get(tree.root, "version") &&
           (json_object_get(tree.root, "profiles") || json_object_get(tree.root, "ceiling"));
}

static int judge_by_name(const struct survey *s, struct review_file *file, const char *folded,
                         struct err *e)
{
    bool is_link = file->before == FILE_LINK || file->after == FILE_LINK;
    const char *suffix = strrchr(folded, '.');
    bool is_yaml = suffix && text_list_has(slice_str(".yaml .yml"), ' ', suffix);
    const struct rule *rule = rules_match(folded);
    if (!rule && is_link)
        rule = rules_match_above(folded);
    if (rule && (rule->test == RULE_ALWAYS || is_link)) {
        file->runnable = rule->what;
        return 0;
    }
    if (!rule && !is_yaml)
        return 0;
    AUTO_BUF struct buf before = {.max = MAX_TESTED_SIZE}, after = {.max = MAX_TESTED_SIZE};
    bool whole = true;
    if (read_side(s, file, false, &before, &whole, e) < 0 ||
        read_side(s, file, true, &after, &whole, e) < 0)
        return -1;
    if (rule && (!whole || rules_test(rule, buf_slice(&before), buf_slice(&after))))
        file->runnable = rule->what;
    else if (!rule && (is_policy(buf_slice(&before)) || is_policy(buf_slice(&after))))
        file->runnable = "a hutch policy";
    return 0;
}

/* The user's own links: if CLAUDE.md leads to docs/notes.md, that is what the agent reads. */
static void mark_targets_of_settings(struct reach *reach)
{
    const char *top = reach->survey->directory;
    AUTO_DIR DIR *listing = opendir(top);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FREE char *folded = rules_fold(name);
        AUTO_FREE char *path = mem_format("%s/%s", top, name);
        const struct rule *rule = rules_match(folded);
        /* The links in a tree of packages lead to the project's ordinary source. */
        bool holds_packages = text_list_has(slice_str("node_modules .venv .direnv"), ' ', folded);
        if (rule && rule->test == RULE_ALWAYS && !holds_packages)
            reach_mark_tree(reach, path, SETTINGS_DEPTH, rule->what);
        AUTO_DIR DIR *below = !rule && rules_match_above(folded) ? opendir(path) : NULL;
        for (const char *child; below && (child = dir_next(below));) {
            AUTO_FREE char *child_path = mem_format("%s/%s", path, child);
            AUTO_FREE char *child_folded = rules_fold(child_path + strlen(top) + 1);
            if ((rule = rules_match(child_folded)) && rule->test == RULE_ALWAYS)
                reach_mark_tree(reach, child_path, SETTINGS_DEPTH - 1, rule->what);
        }
    }
}

/* As direnv and activated environments arrange. A new `git` or `ls` there would shadow yours. */
static void mark_search_path(struct reach *reach)
{
    for (struct slice rest = slice_str(variable_or("PATH", "")), entry; rest.len;) {
        slice_split(&rest, ':', &entry);
        AUTO_FREE char *given = slice_dup(entry);
        AUTO_FREE char *path = *given == '/' ? mem_strdup(given)
                                             : mem_format("%s/%s", reach->survey->directory, given);
        if (*given && strcmp(given, ".") != 0)
            reach_mark(reach, path, "in a directory on your PATH");
    }
}

/* `coming` has the folded path of each new file, and of each directory above one. */
static bool will_exist(const struct survey *s, const json_t *coming, const char *directory,
                       const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", directory, name);
    AUTO_FREE char *folded = rules_fold(path + strlen(s->directory) + 1);
    struct stat st;
    return json_object_get(coming, folded) || lstat(path, &st) == 0;
}

/* Git obeys the settings in any directory that it takes for a bare repository. */
static void mark_directory(struct reach *reach, const json_t *coming, const char *directory)
{
    const struct survey *s = reach->survey;
    if (strcmp(directory, s->directory) != 0)
        repository_mark(reach, directory, NULL);
    if (!will_exist(s, coming, directory, "HEAD") ||
        !(will_exist(s, coming, directory, "commondir") ||
          (will_exist(s, coming, directory, "objects") &&
           will_exist(s, coming, directory, "refs"))))
        return;
    for (size_t i = 0; i < ARRAY_LEN(PARTS_OF_REPOSITORY); i++) {
        AUTO_FREE char *part = mem_format("%s/%s", directory, PARTS_OF_REPOSITORY[i]);
        reach_mark(reach, part, "part of a bare repository, whose settings git obeys");
    }
}

static void mark_directories(struct reach *reach)
{
    const struct survey *s = reach->survey;
    AUTO_JSON json_t *coming = json_object();
    for (const struct review_file *file = s->files; file < s->files + s->count; file++) {
        AUTO_FREE char *folded = file->after == FILE_ABSENT ? NULL : rules_fold(file->path);
        for (size_t len = folded ? strlen(folded) : 0; len; len = inside_parent_len(folded, len)) {
            folded[len] = '\0';
            if (json_object_get(coming, folded))
                break;
            json_object_set_new_nocheck(coming, folded, json_true());
        }
    }
    mark_directory(reach, coming, s->directory);
    const char *previous = "";
    for (size_t i = 0; i < s->count; previous = s->files[i++].path) {
        const char *path = s->files[i].path;
        for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
            if (strncmp(previous, path, (size_t)(slash - path) + 1) == 0)
                continue;
            AUTO_FREE char *directory =
                mem_format("%s/%.*s", s->directory, (int)(slash - path), path);
            mark_directory(reach, coming, directory);
        }
    }
}

int runnable_mark(struct survey *s, struct err *e)
{
    struct review_file *end = s->files + s->count;
    if (s->count == 0)
        return 0;
    for (struct review_file *file = s->files; file < end; file++) {
        AUTO_FREE char *folded = rules_fold(file->path);
        file->barred = rules_is_git_dir(folded);
        if (file->barred)
            file->runnable = "a name that some file systems take for .git";
        else if (judge_by_name(s, file, folded, e) < 0)
            return -1;
    }
    __attribute__((cleanup(reach_close))) struct reach reach = {.survey = s};
    if (reach_open(&reach, e) < 0)
        return -1;
    for (size_t len = strlen(s->directory);; len = inside_parent_len(s->directory, len)) {
        AUTO_FREE char *top = mem_format("%.*s", (int)len, s->directory);
        if (repository_mark(&reach, top, &s->sha256) || len == 0)
            break;
    }
    mark_targets_of_settings(&reach);
    mark_search_path(&reach);
    mark_directories(&reach);
    for (struct review_file *file = s->files; file < end; file++) {
        AUTO_FREE char *folded = rules_fold(file->path);
        if (!file->runnable)
            file->runnable = reach_place_of(&reach, folded);
        if (file->after == FILE_LINK)
            reach_judge_link(&reach, file);
    }
    return 0;
}
