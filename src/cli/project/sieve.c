#include "cli/project/sieve.h"

#include "base/fd.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static enum entry_kind kind_at_start(const struct sieve *s, const char *path)
{
    const struct manifest_entry *entry = manifest_find(&s->baseline->manifest, path);
    return entry ? entry->kind : ENTRY_ABSENT;
}

static bool was_set_aside(const struct sieve *s, const char *path)
{
    enum entry_kind kind = kind_at_start(s, path);
    return kind == ENTRY_IGNORED || kind == ENTRY_WITHHELD;
}

static void add_rules(struct sieve *s, const char *directory, size_t base_len)
{
    AUTO_FREE char *path = mem_format("%.*s.gitignore", (int)base_len, directory);
    AUTO_BUF struct buf text = {.max = GITIGNORE_MAX_FILE};
    const struct manifest_entry *now = manifest_find(s->reported, path);
    const struct manifest_entry *old = manifest_find(&s->baseline->manifest, path);
    if (now && project_read_file(s->after_fd, path, &text) < 0)
        return;
    if (!now && entry_has_content(old) && old->kind != ENTRY_LINK &&
        old->size < GITIGNORE_MAX_FILE) {
        AUTO_FD int fd = memfd_create("rules", MFD_CLOEXEC);
        if (baseline_copy(s->baseline, old, fd, &(struct err){0}) == 0 &&
            lseek(fd, 0, SEEK_SET) == 0)
            while (fd_read_into(fd, &text, KIB(64)) > 0)
                continue;
    }
    gitignore_add(&s->ignore, base_len, buf_slice(&text));
}

/* `directory` is empty or ends with a slash. */
static void descend(struct sieve *s, const char *directory)
{
    const struct manifest *manifest = &s->baseline->manifest;
    sieve_free(s);
    s->directory = mem_strdup(directory);
    gitignore_add(&s->ignore, 0, slice_str(manifest->user_rules));
    gitignore_add(&s->ignore, 0, slice_str(manifest->rules));
    add_rules(s, directory, 0);
    s->directory_is_ignored = false;
    for (const char *slash = directory; !s->directory_is_ignored && (slash = strchr(slash, '/'));) {
        size_t base_len = (size_t)(++slash - directory);
        AUTO_FREE char *path = slice_dup(slice_of(directory, base_len - 1));
        bool is_repository = kind_at_start(s, path) == ENTRY_REPOSITORY;
        s->directory_is_ignored =
            was_set_aside(s, path) || gitignore_matches(&s->ignore, path, true);
        if (is_repository)
            gitignore_restart(&s->ignore, base_len, slice_str(manifest->user_rules));
        add_rules(s, directory, base_len);
    }
}

bool sieve_ignores(struct sieve *s, const char *path)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *directory = slice_dup(slice_of(path, slash ? (size_t)(slash + 1 - path) : 0));
    if (!s->directory || strcmp(s->directory, directory) != 0)
        descend(s, directory);
    return s->directory_is_ignored || was_set_aside(s, path) ||
           gitignore_matches(&s->ignore, path, false);
}

typedef bool entry_test(const struct sieve *s, const struct manifest_entry *entry);

static bool any_beneath(const struct sieve *s, const char *path, entry_test *test)
{
    const struct manifest *m = &s->baseline->manifest;
    AUTO_FREE char *prefix = mem_format("%s/", path);
    for (size_t i = manifest_position(m, prefix);
         i < m->count && text_starts_with(m->entries[i].path, prefix); i++)
        if (test(s, &m->entries[i]))
            return true;
    return false;
}

static bool is_withheld(const struct sieve *s, const struct manifest_entry *entry)
{
    (void)s;
    return entry->kind == ENTRY_WITHHELD;
}

static bool remains(const struct sieve *s, const struct manifest_entry *entry)
{
    const struct manifest_entry *now = entry ? manifest_find(s->reported, entry->path) : NULL;
    return entry_has_content(entry) && (!now || now->kind != ENTRY_ABSENT);
}

bool sieve_guards(const struct sieve *s, const char *path)
{
    return any_beneath(s, path, is_withheld);
}

bool sieve_contradicts(const struct sieve *s, const char *path)
{
    AUTO_FREE char *above = mem_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (remains(s, manifest_find(&s->baseline->manifest, above)))
            return true;
    }
    return any_beneath(s, path, remains);
}

void sieve_free(struct sieve *s)
{
    mem_drop(&s->directory);
    gitignore_free(&s->ignore);
}
