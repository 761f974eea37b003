/* caps.h: this process's capabilities. Failures return -1 and set errno. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAP_BIT(capability) (UINT64_C(1) << (capability))

bool caps_has(int capability);
/* Gives up all others for good: the bounding set shrinks too, and no exec can add to them. */
int caps_keep_only(uint64_t kept);
/* Lets root change its ids without losing its capabilities. */
int caps_survive_id_changes(void);
/* Undoes that. */
int caps_follow_id_changes(void);
