/* contents.h: the files that hold the drive's bytes. Each has a random name, so no path that a
 * caller chose ever reaches the host's file system. */
#pragma once

#include "base/err.h"

enum { CONTENT_NAME_SIZE = 33 };

/* Their directory, which stays open. The first call starts to clear away what a crash has left. */
int drive_contents(struct err *e);
/* A new name, which that clearing leaves alone. */
void drive_contents_name(char name[CONTENT_NAME_SIZE]);
