/* plugin.h: credentials from a kubeconfig's `exec` program. hutch-cluster can run nothing once it
 * is confined, so a process that was forked before then runs that one command whenever it is asked.
 */
#pragma once

#include "cluster/api/credentials.h"
#include "json/json.h"

/* Waits for the first answer. Fails if `exec` is wrong, but not if the program fails this time. */
int plugin_open(const json_t *exec, const json_t *cluster, struct slice authority,
                const char *command, struct err *e);
/* Moves what the program has printed since the last call into `c`. It is run again in the
 * background before that expires, and after a rejection. Does nothing without a plugin. */
void plugin_renew(struct credentials *c, bool was_rejected);
bool plugin_is_running(void);
/* Why its last run failed, or NULL. */
const struct err *plugin_trouble(void);
