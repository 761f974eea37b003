/* manifest.h: what a project held when it was copied. The CLI writes it; the guest and the CLI each
 * compare with it. */
#pragma once

#include "base/err.h"
#include "tree/project/digest.h"
#include "tree/project/git_head.h"

#include <sys/types.h>

#define AUTO_MANIFEST __attribute__((cleanup(manifest_free)))

enum {
    MANIFEST_MAX_SIZE = 128 * 1024 * 1024,
    PROJECT_MAX_PATH = 4000,
    PROJECT_MAX_DEPTH = 256,
};

/* Stored, so never renumbered. */
enum entry_kind {
    ENTRY_ABSENT,
    ENTRY_PLAIN,
    ENTRY_EXECUTABLE,
    ENTRY_LINK,
    ENTRY_IGNORED,    /* copied but not recorded, with all that is beneath it and has no entry */
    ENTRY_WITHHELD,   /* not copied: hidden or unreadable */
    ENTRY_REPOSITORY, /* a nested one, to which the rules of the directories above do not apply */
    ENTRY_OBJECT,     /* a file in .git/objects, or the one that a branch's tip would be */
};

struct manifest_entry {
    char *path;
    enum entry_kind kind;
    uint64_t size;        /* of a file's content or a link's target */
    struct digest digest; /* likewise */
};

/* Start one zeroed. */
struct manifest {
    struct manifest_entry *entries;
    size_t count, capacity;
    char *user_rules, *rules; /* ignore rules: the user's, and the repository's beside .gitignore */
    bool returns_commits;
    struct git_id head;
};

/* ENTRY_ABSENT for what is neither file nor link. */
enum entry_kind entry_kind_of(mode_t mode);
bool entry_has_content(const struct manifest_entry *entry); /* which may be NULL */
bool entry_is_same(const struct manifest_entry *a, const struct manifest_entry *b);

/* Copies the path. Sort before the next search. */
void manifest_add(struct manifest *m, struct manifest_entry entry);
void manifest_sort(struct manifest *m);
/* The index of the first entry whose path does not sort before this one. */
size_t manifest_position(const struct manifest *m, const char *path);
struct manifest_entry *manifest_find(const struct manifest *m, const char *path);
void manifest_write(const struct manifest *m, struct buf *out);
int manifest_parse(struct slice bytes, struct manifest *out, struct err *e);
/* One entry, without its path, straight from a manifest's bytes; ENTRY_ABSENT if there is none. */
struct manifest_entry manifest_look_up(struct slice bytes, const char *path);
void manifest_free(struct manifest *m);

/* Whether some file system would take this name for ".git". */
bool project_name_is_git(struct slice name);
/* Relative, within the limits, and with no component that is empty, ".", ".." or such a name. */
bool project_path_is_clean(const char *path);
