/* furnish.h: the files and variables that make a box's tools trust the gate and use its mirrors.
 * Nothing here is a guard: a box that removes them only breaks its own tools. */
#pragma once

#include "wire/guest.h"
#include "json/json.h"

#define FURNISH_USER_HOME "/home/user" /* stands for the home of the box's user */

enum { FURNISH_MAX_FILES = 64 };

struct furnishing {
    /* Set these first, for a box that is not on the `host` image. */
    bool for_image;
    bool only_home;        /* nothing else can be written, so variables point tools there */
    const char *java_home; /* or NULL */

    json_t *env; /* {NAME: VALUE} for every later command; the caller's own settings win */
    size_t file_count;
    struct furnished_file {
        char *path; /* for GUEST_PLACE */
        unsigned mode;
        struct buf content;
        enum guest_placing placing;
        size_t offset;
        bool if_present;
    } files[FURNISH_MAX_FILES];
};

/* These add to a furnishing that starts zeroed. */
/* Once, when a box gets its first rule. `extra_ca` is the caller's PEM certificates, or NULL. */
int furnish_trust(const char *ca_certificate, const char *extra_ca, struct furnishing *out,
                  struct err *e);
/* When a box gains a package preset. `mirror` is that member of the request's `mirrors`, with the
 * secrets taken out, and is checked here. */
int furnish_mirror(const char *preset, const json_t *mirror, struct furnishing *out, struct err *e);
void furnishing_free(struct furnishing *furnishing);
