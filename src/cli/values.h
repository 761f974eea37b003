/* values.h: the value_parsers of options.h. Those that yield no number leave it alone. */
#pragma once

#include "cli/options.h"

/* The caller's variable, for --env or a secret; NULL if it is unset. HUTCH_VALUE_NAME stands in for
 * NAME, so that a program can pass us a PATH or an LD_PRELOAD that is meant only for the box. */
const char *value_of_variable(const char *name);

value_parser value_bytes;     /* anything but the empty string */
value_parser value_text;      /* 1 to 255 bytes of UTF-8 */
value_parser value_name;      /* of a box or a shell */
value_parser value_label;     /* KEY=VALUE */
value_parser value_selector;  /* KEY=VALUE or KEY */
value_parser value_variable;  /* KEY=VALUE, or a KEY that is in our environment */
value_parser value_count;     /* a whole number */
value_parser value_millicpus; /* from a decimal number of CPUs */
value_parser value_size;      /* in bytes */
value_parser value_duration;  /* in milliseconds */
value_parser value_signal;
/* These never quote the text, in which a secret's value may have been put by mistake. */
value_parser value_secret_name;    /* NAME */
value_parser value_secret;         /* NAME@HOST[:PORT]; the policy checks the host */
value_parser value_secret_or_name; /* either */
