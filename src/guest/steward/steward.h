/* steward.h: a sandbox's first process, which answers the requests of wire/steward.h. */
#pragma once

/* `kind` names a table of sandbox.h. Returns when the guest has ended or the warden has gone. */
int steward_main(const char *kind);
