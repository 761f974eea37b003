/* options.h: every option, as one table that parsing and help both read. */
#pragma once

#include "base/err.h"

#include <stdint.h>

/* In the order of the help. */
enum option_id {
    OPT_DETACH,
    OPT_TTY,
    OPT_INTERACTIVE,
    OPT_COMMAND,
    OPT_SHELL,
    OPT_TIMEOUT,
    OPT_USER,
    OPT_CWD,
    OPT_ENV,
    OPT_ALL,
    OPT_FOLLOW,
    OPT_STDOUT_OFFSET,
    OPT_STDERR_OFFSET,
    OPT_SIGNAL,
    OPT_WITH_LABEL,
    OPT_WITH_SESSION,
    OPT_WITH_WORKFLOW,
    OPT_WITH_TYPE,
    OPT_FORCE,
    OPT_NEW_TTL,
    OPT_COLLECT,
    OPT_OLD_SECRET,
    OPT_BOX,
    OPT_METHOD,
    OPT_PATH,
    OPT_ADDRESS,
    OPT_STRICT,
    OPT_NO_SKIPS,
    OPT_FIX,
    OPT_MODULES,
    OPT_COUNT,
    OPT_TO_DISK,
    OPT_STAT,
    OPT_MERGE,
    OPT_RUNNABLE,
    OPT_SKIP_RUNNABLE,
    OPT_TAG,
    OPT_DOCKERFILE,
    OPT_BUILD_ARG,
    OPT_TARGET,
    OPT_NO_CACHE,
    OPT_FORMAT,
    OPT_WHOLE,
    OPT_PLAIN_HTTP,
    OPT_QUIET,
    OPT_VERSION,
    OPT_IF_VERSION,
    OPT_PURGE,
    OPT_REMOVED,
    OPT_PRINCIPAL,
    OPT_KEY_NAME,
    OPT_KEY_PROFILE,
    OPT_EXPIRES,
    OPT_MAX_BOXES,
    OPT_RATE,
    OPT_LOCAL,
    OPT_LISTEN,
    OPT_TLS_CERT,
    OPT_TLS_KEY,
    OPT_HOST,
    OPT_PREVIEW_DOMAIN,
    OPT_FREEZE,
    OPT_TOOL,
    OPT_WITH_PROJECT,
    OPT_WITH_RISK,
    OPT_SCOPE,
    OPT_MEMORY_TTL,
    OPT_UNTRUSTED,
    OPT_REASON,
    OPT_FOR_SESSION,
    OPT_SCORE,
    OPT_CSV,
    OPT_SINCE,
    OPT_UNTIL,
    OPT_WITH_PRINCIPAL,
    OPT_HEAD,
    OPT_HTTP,
    OPT_NO_OPEN,
    OPT_SERVED_BOX,
    OPT_ENTRYPOINT,
    OPT_JSON,
    OPT_HELP,

    OPT_IN,
    OPT_OUT,
    OPT_PROJECT,
    OPT_SHOW,
    OPT_TOOLCHAIN,
    OPT_MOUNT,
    OPT_ALLOW,
    OPT_SECRET,
    OPT_CA,
    OPT_POLICY,
    OPT_PROFILE,
    OPT_MCP_CONFIG,
    OPT_ON_BEHALF_OF,
    OPT_CPUS,
    OPT_MEMORY,
    OPT_DISK,
    OPT_DISK_IN_MEMORY,
    OPT_PIDS,
    OPT_TTL,
    OPT_PERSISTENT,
    OPT_IDLE,
    OPT_RECORD_CHANGES,
    OPT_RECORD_READS,
    OPT_BUDGET,
    OPT_ROOT,
    OPT_NAME,
    OPT_SESSION,
    OPT_WORKFLOW,
    OPT_LABEL,
    OPT_IMAGE,
    OPT_FILES_ONLY,
    OPT_ISOLATION,
    OPT_EMULATE,
    OPTION_COUNT,
};

typedef unsigned __int128 option_set;
#define OPTION(id) ((option_set)1 << (id))
#define BOX_OPTIONS (OPTION(OPTION_COUNT) - OPTION(OPT_IN))
#define PROCESS_OPTIONS                                                                            \
    (OPTION(OPT_TTY) | OPTION(OPT_INTERACTIVE) | OPTION(OPT_COMMAND) | OPTION(OPT_TIMEOUT) |       \
     OPTION(OPT_USER) | OPTION(OPT_CWD))
#define SELECTOR_OPTIONS                                                                           \
    (OPTION(OPT_WITH_LABEL) | OPTION(OPT_WITH_SESSION) | OPTION(OPT_WITH_WORKFLOW))

/* Checks an option's value. `what` is the option as it is spelled, for the error. */
typedef int value_parser(const char *what, const char *text, uint64_t *number, struct err *e);

struct option_spec {
    const char *name;  /* with its dashes */
    char letter;       /* or 0 */
    const char *value; /* its name in the help; NULL for a flag */
    value_parser *parse;
    const char *help;
};

extern const struct option_spec OPTIONS[OPTION_COUNT];
