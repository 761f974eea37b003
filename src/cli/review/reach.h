/* reach.h: files that are runnable by way of something else: a link, or a repository's settings.
 * Only names and links on the host are looked at, and a box's link is never followed outside. */
#pragma once

#include "cli/review/runnable.h"

/* Start one as `{.survey = s}`. */
struct reach {
    struct survey *survey;
    json_t *links;  /* the target of each changed link, by its path */
    json_t *folded; /* the same by its folded path */
    json_t *places; /* what each marked path in the project is, by its folded path */
};

int reach_open(struct reach *reach, struct err *e);
void reach_close(struct reach *reach);
/* The host acts on this absolute path: marks it, and the changes on the way to it. */
void reach_mark(struct reach *reach, const char *path, const char *what);
/* The same for the path, and for what each link in it leads to, down to some depth. */
void reach_mark_tree(struct reach *reach, const char *path, int depth, const char *what);
/* What a path in the project is, if it is at or beneath a marked one; otherwise NULL. */
const char *reach_place_of(const struct reach *reach, const char *folded);
/* Marks a changed link that leads out of the project or onto a runnable file. Call it last. */
void reach_judge_link(struct reach *reach, struct review_file *file);
