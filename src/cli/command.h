/* command.h: the commands, as rows that dispatch, parsing and help all read. */
#pragma once

#include "cli/args.h"
#include "cli/conn.h"

enum { ANY_NUMBER = INT32_MAX };

struct command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    const char *details;
    const char *examples;
    option_set options;
    size_t min_operands, max_operands;
    bool takes_argv; /* the words after the operands are a command for a box */
    /* For a group, in place of `run`: commands named "GROUP ACTION", ended by NULL. */
    const struct command *const *actions;
    /* Returns the exit status, or -1 for the caller to print e. conn is not connected yet. */
    int (*run)(const struct args *args, struct conn *conn, struct err *e);
};

extern const struct command COMMAND_AGENT, COMMAND_DASHBOARD, COMMAND_ENV, COMMAND_KEY,
    COMMAND_PORT, COMMAND_DESKTOP, COMMAND_MCP, COMMAND_ALLOW, COMMAND_ATTACH, COMMAND_CP,
    COMMAND_CREATE, COMMAND_DAEMON, COMMAND_DOCTOR, COMMAND_EVENTS, COMMAND_EXEC, COMMAND_HELP,
    COMMAND_INSPECT, COMMAND_KERNEL, COMMAND_KILL, COMMAND_LOGS, COMMAND_LS, COMMAND_POLICY,
    COMMAND_POLICY_EXPLAIN, COMMAND_POLICY_SUGGEST, COMMAND_PS, COMMAND_RENEW, COMMAND_REVOKE,
    COMMAND_RM, COMMAND_RUN, COMMAND_SECRET, COMMAND_SELFTEST, COMMAND_SERVE, COMMAND_SHELL,
    COMMAND_WAIT;

/* Each list is in the order of the help, and ended by NULL. */
extern const struct command *const IMAGE_COMMANDS[],
    *const SNAPSHOT_COMMANDS[], *const REVIEW_COMMANDS[], *const DRIVE_COMMANDS[];
extern const struct command *const APPROVAL_COMMANDS[],
    *const TOOL_COMMANDS[], *const BUDGET_COMMANDS[], *const MEMORY_COMMANDS[],
                                                          *const STOP_COMMANDS[],
                                                              *const REPORT_COMMANDS[],
                                                                  *const TIMELINE_COMMANDS[];

struct command_section {
    const char *heading;
    const struct command *const *commands;
};
/* Ended by a row of zeros. */
extern const struct command_section COMMAND_SECTIONS[];

const struct command *command_find(const char *name, struct err *e);
/* word may be NULL, which is an error. */
const struct command *command_find_action(const struct command *group, const char *word,
                                          struct err *e);
void command_print_help(const struct command *command);
