/* report.h: what both diff and apply say about files and commits. */
#pragma once

#include "cli/review/commits.h"

/* {path, status, old_mode, new_mode, runnable, conflict} */
json_t *report_file(const struct review_file *file);
/* {tip, count, newest, runnable} */
json_t *report_commits(const struct review *r, const struct commits *commits);
/* One note each, if the file is such. */
void report_note_runnable(const struct review_file *file);
void report_note_conflict(const struct review_file *file);
/* Names the runnable files that `holder`, such as "the branch", holds. */
void report_note_commits(const struct commits *commits, const char *holder);
/* "s", unless count is 1. */
const char *report_plural(uint64_t count);
