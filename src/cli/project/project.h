/* project.h: --project and --show, as the commands that make, list and remove boxes see them. */
#pragma once

#include "cli/args.h"
#include "cli/grants.h"
#include "cli/project/baseline.h"

/* Start one zeroed. */
struct project {
    char *directory; /* absolute, without links; NULL without --project */
    char **shown;    /* relative to it */
    size_t shown_count;
    uint64_t disk;            /* the box's */
    struct baseline baseline; /* from the upload until the box is made */
};

int project_prepare(const struct args *args, const struct grants *grants, struct project *out,
                    struct err *e);
/* Copies the directory to the daemon, and names the copy in the request. */
int project_upload(struct conn *conn, struct project *project, json_t *request, struct err *e);
/* After the request: `box` is NULL if that failed, and the upload is then taken back. */
void project_conclude(struct project *project, const json_t *box);
void project_free(struct project *project);

/* The daemon's record of a box's changes, by its id or name. ERR_NOT_FOUND if it left none. */
json_t *project_find(struct conn *conn, const char *box, struct err *e);
struct buf project_url(const char *box, const char *suffix);
int project_discard(struct conn *conn, const char *box, struct err *e);
/* For a box that has ended: says what it left, and adds that to `result` unless that is NULL. Does
 * nothing for a box without a project. */
void project_report_end(struct conn *conn, const json_t *box, json_t *result);
/* One line, if boxes that have ended left changes. */
void project_note_unapplied(struct conn *conn);
