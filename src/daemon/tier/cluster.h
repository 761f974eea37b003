/* cluster.h: the daemon's hutch-cluster, which it starts, feeds and replaces. Private to this
 * folder. */
#pragma once

#include "daemon/tier/tier.h"

/* Takes the manifest's `kubernetes`. While there are boxes, changed settings wait for their end. */
void cluster_heed(const json_t *manifest, const struct err *failure);
/* The last that could be read and has the section, or NULL with the reason. */
const json_t *cluster_manifest(struct err *e);
/* Fails unless a new pod would be made where the manifest says. */
int cluster_check_is_current(struct err *e);
/* Never waits: the request is queued until a hutch-cluster takes it. */
int cluster_ask(enum launcher_op op, struct slice fields, struct err *e);
/* Before the first reading of the manifest: a box lives in this namespace. */
void cluster_keep_namespace(const char *name);
const struct err *cluster_trouble(void);
/* After a machine has been released. */
void cluster_reconsider(void);
bool cluster_took_channels_along(void);
