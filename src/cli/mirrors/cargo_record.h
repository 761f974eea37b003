/* cargo_record.h: a registry's own config.json says where its files are, and only cargo knows its
 * default registry. So cargo fetches that file, into an empty home that we read and remove. Private
 * to this folder. */
#pragma once

#include "json/json.h"

#define CARGO_DEFAULT_SOURCE "crates-io"

/* Any member may be NULL. With no index, it is about the default registry. */
struct cargo_query {
    const char *index, *token, *ca_file, *proxy;
};

/* {directory: "HOST-HASH", config}, without those that cargo could not get. */
json_t *cargo_fetch_record(const struct cargo_query *query, struct err *e);
