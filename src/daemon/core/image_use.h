/* image_use.h: what an image's configuration means for a box. `image` is wire/image.h's IMAGE, or
 * NULL for `host`. It comes from a stranger, so it only ever sets what the box could set itself. */
#pragma once

#include "json/json.h"

/* Appends the working directory, user and variables for a guest's HELLO. The box's own variables
 * must follow, so that they win. */
void image_use_put_settings(const json_t *image, bool has_project, struct buf *out);
/* A request's `main`, in which `entrypoint: true` has become the image's command. */
json_t *image_use_main(const json_t *image, bool root, const json_t *given, struct err *e);
/* The value of one of its variables, or NULL. */
const char *image_use_variable(const json_t *image, const char *name);
