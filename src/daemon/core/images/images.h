/* images.h: the images that this installation has. Records are wire/image.h's IMAGE; each that is
 * returned belongs to the caller. */
#pragma once

#include "loop/loop.h"
#include "wire/image.h"
#include "wire/image_name.h"
#include "json/json.h"

/* By a name as a user types it, or by id. Not for `host` or a snapshot. Fails with ERR_NO_IMAGE. */
json_t *image_find(const char *name, struct err *e);
/* The API's Image. */
json_t *image_describe(const json_t *image);
/* Stores the record and, unless name is NULL, moves that name to it. */
int image_register(const json_t *image, const char *name, struct err *e);
/* Whether an image may be given this name. Only a pull can vouch for a name with a digest. */
int image_check_name(const char *text, bool pulled, struct image_name *out, struct err *e);
/* Whether this word means an image, so that no snapshot can have it. */
bool image_name_is_taken(const char *word);
/* Adds an event about an image, which may be NULL. Takes data. */
void image_event(const char *principal, const char *type, const json_t *image, json_t *data);

/* Removes a name, and with the last one the image; or, given an id, the image with all its names.
 * Returns {names, images}: what is gone. Its files stay until they are collected. */
json_t *image_remove(const char *name, struct err *e);
/* The same for the build cache, and each image that has no name, is not in use and is held by
 * nobody but the asker. */
json_t *images_prune(const void *asker);
/* Keeps a build's step from being pruned, until its holder lets go. */
void image_hold(const json_t *image, const void *holder);
void images_let_go(const void *holder);

struct image_work;

/* What IMAGE_COMMIT reads: at most one of them. With memory, an export reads a snapshot, and an
 * import makes one. */
struct image_subject {
    const char *box, *snapshot;
};

/* Starts a helper, once it is its turn. Takes the request, and copies fd unless it is -1. Nothing
 * is collected from the store until it is released. */
struct image_work *image_work_start(enum image_job job, struct image_subject subject,
                                    json_t *request, int fd, struct task *owner, struct err *e);
/* 0 while it runs; 1 with the result, which is checked and which the work still owns; or -1. */
int image_work_outcome(struct image_work *work, const json_t **result, struct err *e);
/* The latest {what, done, total?} if there is news, for the caller to free; otherwise NULL. */
json_t *image_work_progress(struct image_work *work);
/* How long the helper may be silent from now on; 0 while it is we who keep it waiting. */
void image_work_set_patience(struct image_work *work, int64_t ms);
/* Gives up if it is unfinished. Accepts NULL. */
void image_work_release(struct image_work *work);

enum { IMAGE_PATIENCE_MS = 5 * 60 * 1000 };

/* Has the files that no image needs deleted, as soon as no other work is unreleased. Returns the
 * ticket of that collection. */
uint64_t images_collect(void);
/* The same, with unfinished downloads. */
uint64_t images_collect_thoroughly(void);
/* 0 while it runs, and then owner is woken later. 1 with {freed, deferred}, where `deferred` means
 * that it waits for other work. Or -1. */
int images_collect_outcome(uint64_t ticket, struct listener *listener, struct task *owner,
                           json_t *result, struct err *e);

/* From snapshots/: {IMAGE ID: "box ID" or "snapshot NAME"}, for each image that is beneath one. */
json_t *images_in_use(void);
