/* kits.h: the toolchains that `--toolchain auto` knows. Nothing that is not listed is granted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Lists have spaces between their items. */
struct kit {
    const char *name;
    const char *variable; /* may move it; the box gets it too, unless `box_has_own` */
    const char *places;   /* in the home, if the variable is not set; the first that exists */
    const char *sign;     /* a pattern for something that it must hold */
    const char *parts;    /* patterns for what is granted of it; NULL for all */
    const char *programs; /* patterns for PATH; of several matches, the highest version */
    const char *hidden;   /* its own settings that may hold a credential */
    const char *copied;   /* variables of the caller's that choose a version */
    const char *pins;     /* the prefix of its variables for .tool-versions */
    bool box_has_own;     /* the variable also says where caches and settings are */
    bool only_programs;   /* other files in `programs` are hidden */
};

extern const struct kit KITS[];
extern const size_t KIT_COUNT;
