/* credentials.h: the caller's login to a registry, from where Docker, Podman and skopeo keep it. */
#pragma once

#include "wire/image_name.h"
#include "json/json.h"

/* Sets the request's `credentials`, if there are any for this name. May run a credential helper. */
int credentials_put(const struct image_name *name, json_t *request, struct err *e);
