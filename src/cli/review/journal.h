/* journal.h: the record from which an interrupted apply is finished or undone.
 *
 * Each step puts, replaces or removes one name. Its new file is first made under a temporary name
 * in the step's anchor, a directory above it that is there both before and after, and the old file
 * is moved there. So until the very end nothing is deleted, and every move can be made backwards.
 */
#pragma once

#include "cli/review/stamp.h"

#define AUTO_JOURNAL __attribute__((cleanup(journal_free)))

enum phase {
    PHASE_STAGING = 's',  /* the temporary files are ours, and nothing else has changed */
    PHASE_SWAPPING = 'w', /* some steps may have been made */
    PHASE_UNDONE = 'u',   /* none is in effect */
    PHASE_DONE = 'd',     /* all are */
};

struct step {
    char *path;
    size_t anchor_len;     /* the anchor is this much of the path */
    struct stamp old, new; /* a directory is made empty, and removed once it is empty */
    size_t file;           /* for the planner; not recorded */
};

struct journal {
    char token[17]; /* names the record, and is part of each temporary name */
    enum phase phase;
    char *directory;
    struct step *steps;
    size_t count, capacity;
};

struct temporary {
    char name[64];
};

struct temporary journal_new_name(const struct journal *journal, const struct step *step);
struct temporary journal_old_name(const struct journal *journal, const struct step *step);
/* Adds a step for the first len bytes of path. The pointer lasts until the next is added. */
struct step *journal_add(struct journal *journal, const char *path, size_t len, size_t anchor_len);
void journal_free(struct journal *journal);

/* These return once the record is on disk. Failures return -1 and set errno. */
int journal_save(int journals_fd, const struct journal *journal);
/* Needs no free space. */
int journal_advance(int journals_fd, struct journal *journal, enum phase phase);
/* EBADMSG if it is not a journal. */
int journal_load(int journals_fd, const char *token, struct journal *out);
