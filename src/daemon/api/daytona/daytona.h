/* daytona.h: the API that Daytona's SDKs speak, as calls to the native one. A sandbox is a box, and
 * the "toolbox", which Daytona serves from inside each, is served from here too. */
#pragma once

#include "daemon/api/exchange.h"

#define DAYTONA_ROOT "/daytona"
#define DAYTONA_TOOLBOXES DAYTONA_ROOT "/toolbox"
#define DAYTONA_TOOLBOX DAYTONA_TOOLBOXES "/{id}"
#define DAYTONA_TARGET "local"

/* Labels for what a box has no setting for. The SDKs neither see nor set them. */
#define DAYTONA_LABELS "hutch.daytona."
#define DAYTONA_LABEL_USER DAYTONA_LABELS "user"
#define DAYTONA_LABEL_EPHEMERAL DAYTONA_LABELS "ephemeral"

extern const struct route DAYTONA_SANDBOX_ROUTES[], DAYTONA_COMMAND_ROUTES[],
    DAYTONA_SESSION_ROUTES[], DAYTONA_FILE_ROUTES[];

/* front.c. Failures that the SDKs have a class for, and the native API has no kind for. */
extern const struct err_kind DAYTONA_TIMEOUT, DAYTONA_COMMAND_ENDED;
json_t *daytona_describe_failure(const struct exchange *x, const struct err *e);
/* Always returns -1. */
int daytona_unsupported(const char *what, struct err *e);
/* The handler of a route that would otherwise be taken for another. */
int daytona_no_route(struct exchange *x, struct err *e);

/* sandbox_request.c */
/* The BoxRequest, without `root`, for a request to create a sandbox. */
json_t *daytona_read_sandbox_request(const json_t *body, struct err *e);
/* Whom the box's commands and file calls are for; NULL for its default. */
const char *daytona_user(const struct box *box);

/* files.c. The query of a native file call. */
json_t *daytona_file_query(const struct exchange *x, const char *path);

/* Handlers with a file of their own. */
int daytona_upload(struct exchange *x, struct err *e);
int daytona_download(struct exchange *x, struct err *e);
/* Sends the output of x->process over a WebSocket, for a BODY_STREAM route. */
int daytona_follow(struct exchange *x, struct err *e);
