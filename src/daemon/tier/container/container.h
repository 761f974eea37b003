/* container.h: boxes in namespaces of the host's own kernel. The launcher builds them. */
#pragma once

#include "daemon/tier/tier.h"

extern const struct tier TIER_CONTAINER;
