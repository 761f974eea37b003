/* image_transfer.h: an archive on its way between a client and the image helper. */
#pragma once

#include "daemon/api/exchange.h"

struct image_transfer;

/* Starts to export a stored image, as the parameters `format` and `whole` say. name may be NULL.
 * If the image is a commit of a snapshot whose memory is to go with it, give that; otherwise NULL.
 */
struct image_transfer *image_transfer_export(struct exchange *x, const char *id, const char *name,
                                             const json_t *snapshot, struct err *e);
/* A handler's step, which writes the whole response. */
int image_transfer_send(struct exchange *x, struct image_transfer *t, struct err *e);

/* Starts to import the request's body. `snapshot` is the id that any memory is for, or NULL. */
struct image_transfer *image_transfer_import(struct exchange *x, const char *snapshot,
                                             struct err *e);
/* As image_work_outcome(). Register the image before the transfer is released. */
int image_transfer_receive(struct exchange *x, struct image_transfer *t, const json_t **image,
                           struct err *e);

/* Takes a struct image_transfer, or NULL. */
void image_transfer_release(void *transfer);
