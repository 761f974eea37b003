/* key.h: revisions for whoever has a key. The owner's options override a profile; a key's holder
 * gets at most what the profile, the key's maker and the manifest's `principals` give. */
#pragma once

#include "policy/compile.h"

struct key_inputs {
    /* `profile` and `box` are the holder's; the rest is the maker's. */
    struct policy_inputs policy;
    const char *principal;
    const json_t *profiles; /* the names that the key is limited to; may be empty */
    bool is_local;          /* the owner's own, which may have root */
    const json_t *settled;  /* for a box that runs: its revision, whose settings stay */
};

/* Its own list, or else its principal's, or NULL. */
const json_t *policy_profiles_of_key(const struct key_inputs *key);
/* All that the key may have. */
json_t *policy_compile_for_key(const struct key_inputs *key, struct err *e);
/* Holds a new revision's risk and settings to the principal's ceiling. */
int policy_hold_settings_to_principal(const struct key_inputs *key, json_t *revision,
                                      struct err *e);
/* The part of `whole` that asked->allow lists, or all of it, with asked->secrets. If `kept` is a
 * revision, its rules and its holder's secrets stay too, and no list means no more. */
json_t *policy_choose_for_key(const json_t *whole, const json_t *kept,
                              const struct policy_inputs *asked, const struct key_inputs *key,
                              struct err *e);
/* The image that the key's profile or a ceiling names, or NULL. The caller frees it. */
char *policy_image_for_key(const struct key_inputs *key);
bool policy_secret_is_the_holders(const json_t *secret);
/* In milliseconds, or INT64_MAX. */
int64_t policy_longest_ttl_for_key(const json_t *revision);
