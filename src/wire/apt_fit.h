/* apt_fit.h: pointing an image's apt at the caller's mirrors, with the image's own release, suites
 * and keys. Changes are marked as own_files.h describes. All the text is hostile. */
#pragma once

#include "base/buf.h"

/* Starts the caller's text: the ID and VERSION_CODENAME of their system follow on the line. */
#define APT_FIT_SYSTEM "# The caller's system: "

struct apt_fit {
    struct slice callers; /* deb822 stanzas, each with one URI */
    struct slice distribution;
    struct slice other_release;     /* the caller's, unless the image has the same */
    struct slice archive, security; /* their mirrors of the image's distribution, or empty */
    bool is_served;                 /* one of the image's sources leads to one of theirs */
};

/* Borrows both. */
struct apt_fit apt_fit_begin(struct slice callers, struct slice os_release);
/* Appends one of the image's lists, in either format, with the mirrors in place of the default
 * archive. Returns whether that has changed anything. */
bool apt_fit_list(struct apt_fit *fit, struct slice list, struct buf *out);
/* After all the lists: if none is served, appends those of the caller's stanzas that could suit. */
void apt_fit_rest(const struct apt_fit *fit, struct buf *out);
/* A value from the text of /etc/os-release, without its quotes. */
struct slice apt_fit_release_field(struct slice os_release, const char *name);
