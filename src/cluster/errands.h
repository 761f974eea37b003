/* errands.h: answers to the daemon that take a while, and belong to no box. Each takes its link. */
#pragma once

#include "base/buf.h"

/* Whether the cluster would admit the request's pod, and its version. */
void errand_probe(struct slice request, int link_fd);
/* Answers once the reaper is done with that pod. If the API server is away, it answers all the
 * same, since the pod has been told to end and the reaper goes on. */
void errand_await_deletion(const char *pod, int link_fd);
/* Takes the ids, each of BOX_ID_SIZE bytes. */
void errand_list_boxes(struct buf ids, int link_fd);
