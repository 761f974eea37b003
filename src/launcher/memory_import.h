/* memory_import.h: a snapshot with memory that comes from an archive. The image helper unpacks it
 * into the snapshot's directory, and is not trusted with anything but the files' contents. */
#pragma once

#include "launcher/host.h"

/* Makes the snapshot's directory, and returns a descriptor that holds its lock. It does not block,
 * so that a request to forget the snapshot can never come first. */
int memory_import_begin(const struct host *host, const char *id, struct err *e);
/* The directory for ARRIVAL, from the home. For the caller to free. */
char *memory_import_path(const char *id);
/* Once the helper has gone: removes the snapshot's directory, if the archive had no memory. */
void memory_import_tidy(const struct host *host, const char *id);
/* For LAUNCHER_ADMIT. It blocks. */
int memory_import_admit(const struct host *host, const char *id, struct slice request,
                        struct buf *answer, struct err *e);
