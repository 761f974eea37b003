/* pages.h: a page of a list that the store keeps in order. */
#pragma once

#include "daemon/api/exchange.h"

/* The record after *position, which it moves on; NULL at the end. */
typedef json_t *page_source(int64_t *position);
/* A record as the API shows it, or NULL to leave it out. */
typedef json_t *page_view(const struct caller *caller, json_t *record);

/* A whole handler, which reads `limit` and `after`. */
int page_reply(struct exchange *x, page_source *next, page_view *view, struct err *e);
