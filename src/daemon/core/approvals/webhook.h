/* webhook.h: announcing a request to the operator's address, signed as Standard Webhooks has it. */
#pragma once

#include "daemon/core/box.h"

struct announcement;

/* Tries again after a failure, until it is dropped. The box must outlive it. */
struct announcement *announcement_start(const char *url, const struct box *box,
                                        const json_t *record, const char *token);
/* Accepts NULL. */
void announcement_drop(struct announcement **announcement);

/* The API's WebhookSecret. It is made on first need, or anew if `replace`. */
json_t *webhook_secret(bool replace, struct err *e);
