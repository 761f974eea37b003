/* args.h: a command line, parsed against one command's row. Strings borrow from argv. */
#pragma once

#include "cli/options.h"
#include "json/json.h"

#include <stddef.h>

struct command;

struct given_option {
    enum option_id id;
    const char *text;
    uint64_t number;
};

struct args {
    const struct command *command;
    struct given_option *options; /* in order, and already checked */
    size_t option_count;
    const char **operands; /* ended by NULL */
    size_t operand_count;
    char *const *argv; /* the command for a box, ended by NULL; it may be empty */
};

/* words is ended by NULL. Call args_free() after a failure too. */
int args_parse(const struct command *command, char *const *words, struct args *out, struct err *e);
void args_free(struct args *args);
/* name is "--word" or "-x". Returns OPTION_COUNT if the command has no such option. */
enum option_id args_find_option(const struct command *command, const char *name);

bool args_has(const struct args *args, enum option_id id);
/* The last value given; NULL or the fallback if there is none. */
const char *args_text(const struct args *args, enum option_id id);
uint64_t args_number(const struct args *args, enum option_id id, uint64_t fallback);
/* Each value of a repeatable option in turn, then NULL. Start *cursor at 0. */
const char *args_next(const struct args *args, enum option_id id, size_t *cursor);
size_t args_count(const struct args *args, enum option_id id);
/* Its values as an array of strings; NULL if there is none. */
json_t *args_array(const struct args *args, enum option_id id);
/* The operand at this index as the number of a process; 0 if it was left out. */
int args_process(const struct args *args, size_t index, int64_t *number, struct err *e);
/* Sets a usage error whose remedy shows the command's form. Always returns -1. */
int args_misused(const struct args *args, struct err *e, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
