/* spec.h: what we need to know of a Pod that line_pod_json() has described. */
#pragma once

#include "duct/tls.h"
#include "json/json.h"

/* The first two fail until the kubelet has reported them. */
bool spec_find_key(const json_t *pod, struct tls_key *out);
const char *spec_find_address(const json_t *pod);
bool spec_find_disk_limit(const json_t *pod, uint64_t *out);
bool spec_has_disk_in_memory(const json_t *pod);
