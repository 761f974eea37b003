/* keeper_find.h: finding a box's keeper from another process, by the lock that it holds. */
#pragma once

/* A pidfd of the keeper of the box with this directory, or -1 if it has none. */
int keeper_find(int dir_fd);
