/* image_job.h: starting the image helper in namespaces that hold only what its job needs. */
#pragma once

#include "launcher/host.h"

/* For LAUNCHER_IMAGE_JOB. The link speaks JSON, so it is the helper that reports a failure; if even
 * that cannot start, the link closes. */
void image_job_start(const struct host *host, struct slice request, int link_fd);
