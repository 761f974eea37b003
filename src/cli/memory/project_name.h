/* project_name.h: what a --project is called in the scope of a memory. */
#pragma once

/* For an absolute path without links: its last name and a digest of the whole, so that the daemon
 * tells directories apart without learning where they are. The caller frees it. */
char *project_name_of(const char *directory);
