/* images.h: between the files that serve /v1/images. */
#pragma once

#include "daemon/api/native/native.h"
#include "daemon/core/images/images.h"

handler api_pull_image, api_commit_image;

/* Registers the image, adds an event of this type unless that is NULL, and returns the API's Image.
 * name may be NULL. */
json_t *api_keep_image(struct exchange *x, const json_t *image, const char *name, const char *event,
                       struct err *e);
int api_check_step_key(const char *key, struct err *e);
/* Before a handler begins. 1 if new boxes could use what it stores; 0 to wait; or -1. */
int api_await_use_of_store(struct exchange *x, const char *done, struct err *e);
