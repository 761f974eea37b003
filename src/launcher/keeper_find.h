/* keeper_find.h: finding a box's keeper from another process, by the lock that it holds. */
#pragma once

#include "base/err.h"

#include <signal.h>

/* Unless its files are to be discarded, a microVM writes them out first, as at a shutdown. */
enum keeper_ending { KEEPER_KEEP_FILES = SIGTERM, KEEPER_DISCARD_FILES = SIGINT };

/* A pidfd of the keeper of the box with this directory, or -1 if it has none. */
int keeper_find(int dir_fd);
/* Ends it, and with it the box's processes, and takes the flock on dir_fd. Blocks. */
int keeper_end(int dir_fd, enum keeper_ending how, struct err *e);
