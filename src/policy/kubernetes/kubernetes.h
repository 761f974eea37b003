/* kubernetes.h: the manifest's `kubernetes`, as the values of wire/cluster.h. Any manifest may be
 * NULL. */
#pragma once

#include "wire/launcher.h"
#include "json/json.h"

enum { KUBERNETES_LONGEST_START_SECONDS = 1500 };

bool kubernetes_is_chosen(const json_t *manifest);
/* Fails if `backend` and the section do not go together. */
int kubernetes_check_manifest(const json_t *manifest, struct err *e);

/* The rest need the section. */
/* The reference that a box's `image` stands for; NULL is the default. */
const char *kubernetes_image(const json_t *manifest, const char *name, struct err *e);
/* A pull uses the operator's logins and nodes, so a key may name only what the manifest offers. */
int kubernetes_check_key_image(const json_t *manifest, const char *reference, struct err *e);
/* Fails unless the manifest maps this isolation. */
int kubernetes_check_isolation(const json_t *manifest, const char *isolation, struct err *e);
/* A POD. */
json_t *kubernetes_pod(const json_t *manifest, const char *reference, const char *isolation,
                       const struct launch_limits *limits, struct err *e);
/* The SETTINGS. A pool whose profile could have no box is left out, and *skipped then says why. */
json_t *kubernetes_settings(const json_t *manifest, struct err *skipped);
