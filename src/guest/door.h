/* door.h: the inner side of wire/door.h. Its channel may be missing, close or fail: the box then
 * has no network, and nothing else changes. */
#pragma once

#include <stdbool.h>

/* fd is -1 if the box has no such channel. */
int door_init(int fd);
/* Flushes the channel. Returns whether there is more to do at once. */
bool door_pump(void);
