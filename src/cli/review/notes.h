/* notes.h: what is remembered about a box from one command to the next: the changes as they were
 * when `hutch diff` last showed them, and the branches that were made for it. */
#pragma once

#include "cli/review/review.h"

/* Records the chosen changes as reviewed; if there has been no review yet, all of them. */
int notes_reviewed(struct conn *conn, const struct review *r, struct err *e);
/* The chosen paths that are not as they were reviewed, as an array of strings that need not be
 * UTF-8; "" stands for the commits. Empty if there has been no review. */
json_t *notes_unreviewed(const struct review *r, struct err *e);
/* Forgets the chosen changes, and the review itself once it has none left. */
void notes_applied(const struct review *r, bool commits_taken);

int notes_branch_made(const char *box, const char *branch, const char *tip, struct err *e);
bool notes_branch_is_ours(const char *box, const char *branch, const char *tip);
