/* image.h: the `host` image: the host's program directories, and a skeleton of everything else.
 * The skeleton is built from a list of what is granted, and again whenever any of that changes. */
#pragma once

#include "launcher/host.h"

#define IMAGE_ROOT "root"       /* within an image: the skeleton */
#define IMAGE_WARDEN "warden"   /* within an image: what a jail runs */
#define IMAGE_RUNTIME "runtime" /* within an image: what a box sees at GUEST_RUNTIME_DIR */

/* Those of these that are directories on the host are shown; links are in the skeleton. */
extern const char *const IMAGE_HOST_DIRS[];
extern const size_t IMAGE_HOST_DIR_COUNT;

struct image {
    char path[64]; /* relative to the home */
};

int image_prepare(const struct host *host, struct image *out, struct err *e);
/* Only while no box exists. */
void image_remove_outdated(const struct host *host);
/* Whether the `host` image lies at the bottom. */
bool image_is_on_host(const struct launch_image *image);
bool image_shows_host_path(const char *path);
