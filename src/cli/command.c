#include "cli/command.h"

#include "base/mem.h"
#include "base/suggest.h"

#include <string.h>

static const struct command *const BOX_COMMANDS[] = {
    &COMMAND_RUN,
    &COMMAND_ATTACH,
    &COMMAND_WAIT,
    &COMMAND_CREATE,
    &COMMAND_EXEC,
    &COMMAND_SHELL,
    &COMMAND_CP,
    &COMMAND_PORT,
    &COMMAND_DESKTOP,
    &COMMAND_PS,
    &COMMAND_LOGS,
    &COMMAND_KILL,
    &COMMAND_LS,
    &COMMAND_INSPECT,
    &COMMAND_RENEW,
    &COMMAND_RM,
    NULL,
};
static const struct command *const POLICY_COMMANDS[] = {
    &COMMAND_ALLOW, &COMMAND_REVOKE, &COMMAND_SECRET, &COMMAND_POLICY, &COMMAND_EVENTS, NULL,
};
static const struct command *const AGENT_COMMANDS[] = {&COMMAND_AGENT, &COMMAND_MCP, &COMMAND_ENV,
                                                       &COMMAND_KEY, NULL};
static const struct command *const OWN_COMMANDS[] = {
    &COMMAND_DASHBOARD, &COMMAND_DOCTOR, &COMMAND_SELFTEST, &COMMAND_KERNEL,
    &COMMAND_SERVE,     &COMMAND_DAEMON, &COMMAND_HELP,     NULL,
};

const struct command_section COMMAND_SECTIONS[] = {
    {"Commands", BOX_COMMANDS},        {"Review", REVIEW_COMMANDS},
    {"Snapshots", SNAPSHOT_COMMANDS},  {"Images", IMAGE_COMMANDS},
    {"Durable files", DRIVE_COMMANDS}, {"Policy", POLICY_COMMANDS},
    {"Approvals", APPROVAL_COMMANDS},  {"Tools", TOOL_COMMANDS},
    {"Budgets", BUDGET_COMMANDS},      {"Stopping", STOP_COMMANDS},
    {"Memory", MEMORY_COMMANDS},       {"The record", TIMELINE_COMMANDS},
    {"Cost", REPORT_COMMANDS},         {"Agents and other programs", AGENT_COMMANDS},
    {"hutch itself", OWN_COMMANDS},    {0},
};

/* Words that people bring from other tools. */
static const struct {
    const char *word, *command;
} SYNONYMS[] = {
    {"list", "ls"},           {"delete", "rm"},
    {"remove", "rm"},         {"copy", "cp"},
    {"deny", "revoke"},       {"ssh", "shell"},
    {"start", "create"},      {"status", "daemon status"},
    {"version", "--version"}, {"pull", "image pull"},
    {"build", "image build"}, {"images", "image ls"},
    {"clone", "fork"},        {"restore", "rollback"},
    {"unpause", "resume"},
};

static const char *likely_meant(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(SYNONYMS); i++)
        if (strcmp(name, SYNONYMS[i].word) == 0)
            return SYNONYMS[i].command;
    struct suggestion suggestion = {.typed = name};
    for (const struct command_section *section = COMMAND_SECTIONS; section->heading; section++)
        for (const struct command *const *command = section->commands; *command; command++)
            suggest_consider(&suggestion, (*command)->name);
    suggest_consider(&suggestion, "--help");
    suggest_consider(&suggestion, "--version");
    return suggestion.best;
}

static void explain_unknown(const char *name, struct err *e)
{
    err_set(e, &ERR_USAGE, "unknown %s '%.100s'", *name == '-' ? "option" : "command", name);
    const char *meant = likely_meant(name);
    if (meant)
        err_remedy(e, "Did you mean `hutch %s`?", meant);
    else if (*name == '-')
        err_remedy(e, "Options go after the command; see `hutch --help`.");
}

const struct command *command_find(const char *name, struct err *e)
{
    for (const struct command_section *section = COMMAND_SECTIONS; section->heading; section++)
        for (const struct command *const *command = section->commands; *command; command++)
            if (strcmp(name, (*command)->name) == 0)
                return *command;
    explain_unknown(name, e);
    return NULL;
}

const struct command *command_find_action(const struct command *group, const char *word,
                                          struct err *e)
{
    struct suggestion suggestion = {.typed = word ? word : ""};
    for (const struct command *const *action = group->actions; word && *action; action++) {
        const char *name = strchr((*action)->name, ' ') + 1;
        if (strcmp(word, name) == 0)
            return *action;
        suggest_consider(&suggestion, name);
    }
    if (word)
        err_set(e, &ERR_USAGE, "unknown action '%.*s' for `hutch %s`",
                (int)min_u64(strcspn(word, "="), 100), word, group->name);
    else
        err_set(e, &ERR_USAGE, "`hutch %s` needs an action", group->name);
    if (suggestion.best)
        err_remedy(e, "Did you mean `hutch %s %s`?", group->name, suggestion.best);
    else
        err_remedy(e, "Usage: hutch %s %s", group->name, group->usage);
    return NULL;
}
