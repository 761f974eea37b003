/* images.h: the images that this installation has. Records are wire/image.h's IMAGE; each that is
 * returned belongs to the caller. */
#pragma once

#include "loop/loop.h"
#include "wire/image.h"
#include "json/json.h"

/* By a name as a user types it, or by id. Not for `host` or a snapshot. Fails with ERR_NO_IMAGE. */
json_t *image_find(const char *name, struct err *e);
/* Stores the record and, unless name is NULL, moves that name to it. */
int image_register(const json_t *image, const char *name, struct err *e);

struct image_work;

/* What IMAGE_COMMIT reads: at most one of them. */
struct image_subject {
    const char *box, *snapshot;
};

/* Starts a helper. Takes the request, and copies fd unless it is -1. Nothing is collected from the
 * store that it makes or uses until it is released. */
struct image_work *image_work_start(enum image_job job, struct image_subject subject,
                                    json_t *request, int fd, struct task *owner, struct err *e);
/* 0 while it runs; 1 with the result, which the work still owns; or -1. */
int image_work_outcome(struct image_work *work, const json_t **result, struct err *e);
/* Gives up if it is unfinished. Accepts NULL. */
void image_work_release(struct image_work *work);

/* From snapshots/: {IMAGE ID: "box ID" or "snapshot NAME"}, for each image that is beneath one. */
json_t *images_in_use(void);
