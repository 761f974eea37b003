#include "cli/args.h"

#include "base/mem.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int args_misused(const struct args *args, struct err *e, const char *fmt, ...)
{
    char cause[sizeof e->cause];
    va_list values;
    va_start(values, fmt);
    vsnprintf(cause, sizeof cause, fmt, values);
    va_end(values);
    err_set(e, &ERR_USAGE, "%s", cause);
    return err_remedy(e, "Usage: hutch %s %s", args->command->name, args->command->usage);
}

static bool accepts(const struct command *command, enum option_id id)
{
    return id == OPT_HELP || (command->options & OPTION(id));
}

enum option_id args_find_option(const struct command *command, const char *name)
{
    enum option_id id = 0;
    for (; id < OPTION_COUNT; id++) {
        bool named =
            name[1] == '-' ? strcmp(name, OPTIONS[id].name) == 0 : name[1] == OPTIONS[id].letter;
        if (named && accepts(command, id))
            break;
    }
    return id;
}

static int refuse_option(const struct command *command, const char *name, struct err *e)
{
    struct suggestion suggestion = {.typed = name + strspn(name, "-")};
    for (enum option_id id = 0; id < OPTION_COUNT && name[1] == '-'; id++)
        if (accepts(command, id))
            suggest_consider(&suggestion, OPTIONS[id].name + 2);
    err_set(e, &ERR_USAGE, "unknown option %.100s for `hutch %s`", name, command->name);
    if (suggestion.best)
        return err_remedy(e, "Did you mean --%s?", suggestion.best);
    if (strstr(command->usage, "-- ARGS"))
        return err_remedy(e, "Put the program's own options after `--`, or see `hutch %s --help`.",
                          command->name);
    return err_remedy(e, "See `hutch %s --help`.", command->name);
}

/* A value that was not attached to its option is taken from *rest. */
static int add_option(struct args *args, enum option_id id, const char *value, char *const **rest,
                      struct err *e)
{
    const struct option_spec *spec = &OPTIONS[id];
    if (value && !spec->value) {
        err_set(e, &ERR_USAGE, "%s takes no value", spec->name);
        return err_remedy(e, "Write %s alone, or leave it out.", spec->name);
    }
    if (!value && spec->value) {
        if (!**rest || text_starts_with(**rest, "--")) {
            err_set(e, &ERR_USAGE, "%s needs a value", spec->name);
            return err_remedy(e, "Write %s %s.", spec->name, spec->value);
        }
        value = *(*rest)++;
    }
    struct given_option given = {.id = id, .text = value};
    if (value && spec->parse(spec->name, value, &given.number, e) < 0)
        return -1;
    args->options = mem_resize(args->options, args->option_count + 1, sizeof given);
    args->options[args->option_count++] = given;
    return 0;
}

static int take_long_option(struct args *args, const char *word, char *const **rest, struct err *e)
{
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = slice_dup(slice_of(word, strcspn(word, "=")));
    enum option_id id = args_find_option(args->command, name);
    if (id == OPTION_COUNT)
        return refuse_option(args->command, name, e);
    return add_option(args, id, equals ? equals + 1 : NULL, rest, e);
}

static int take_letters(struct args *args, const char *word, char *const **rest, struct err *e)
{
    /* Read as letters, -cpus would be the shell text "pus". */
    AUTO_FREE char *as_long = mem_format("-%.*s", (int)strcspn(word, "="), word);
    if (args_find_option(args->command, as_long) != OPTION_COUNT) {
        err_set(e, &ERR_USAGE, "unknown option %s", as_long + 1);
        return err_remedy(e, "Did you mean %s?", as_long);
    }
    for (const char *letter = word + 1; *letter; letter++) {
        const char name[] = {'-', *letter, '\0'};
        enum option_id id = args_find_option(args->command, name);
        if (id == OPTION_COUNT)
            return refuse_option(args->command, name, e);
        if (OPTIONS[id].value && letter[1])
            return add_option(args, id, letter + 1 + (letter[1] == '='), rest, e);
        if (add_option(args, id, NULL, rest, e) < 0)
            return -1;
    }
    return 0;
}

static int check_operands(const struct args *args, struct err *e)
{
    const struct command *command = args->command;
    if (args->operand_count < command->min_operands)
        return args_misused(args, e, "`hutch %s` is missing an argument", command->name);
    if (args->operand_count > command->max_operands)
        return args_misused(args, e, "unexpected argument '%.100s'",
                            args->operands[command->max_operands]);
    for (size_t i = 0; i < args->operand_count; i++)
        if (!*args->operands[i])
            return args_misused(args, e, "an argument of `hutch %s` is empty", command->name);
    return 0;
}

int args_parse(const struct command *command, char *const *words, struct args *out, struct err *e)
{
    size_t count = 0;
    while (words[count])
        count++;
    *out = (struct args){.command = command,
                         .operands = (const char **)mem_zalloc((count + 1) * sizeof(char *))};
    bool options_ended = false;
    while (*words && !args_has(out, OPT_HELP)) {
        const char *word = *words;
        bool is_option = !options_ended && word[0] == '-' && word[1];
        if (!is_option && command->takes_argv &&
            (options_ended || out->operand_count == command->max_operands))
            break;
        words++;
        if (!is_option)
            out->operands[out->operand_count++] = word;
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else if ((word[1] == '-' ? take_long_option : take_letters)(out, word, &words, e) < 0)
            return -1;
    }
    out->argv = words;
    return args_has(out, OPT_HELP) ? 0 : check_operands(out, e);
}

void args_free(struct args *args)
{
    free(args->options);
    free((void *)args->operands);
}

static const struct given_option *last_given(const struct args *args, enum option_id id)
{
    for (size_t i = args->option_count; i > 0; i--)
        if (args->options[i - 1].id == id)
            return &args->options[i - 1];
    return NULL;
}

bool args_has(const struct args *args, enum option_id id)
{
    return last_given(args, id) != NULL;
}

const char *args_text(const struct args *args, enum option_id id)
{
    const struct given_option *given = last_given(args, id);
    return given ? given->text : NULL;
}

uint64_t args_number(const struct args *args, enum option_id id, uint64_t fallback)
{
    const struct given_option *given = last_given(args, id);
    return given ? given->number : fallback;
}

const char *args_next(const struct args *args, enum option_id id, size_t *cursor)
{
    while (*cursor < args->option_count) {
        const struct given_option *given = &args->options[(*cursor)++];
        if (given->id == id)
            return given->text;
    }
    return NULL;
}

size_t args_count(const struct args *args, enum option_id id)
{
    size_t count = 0;
    for (size_t i = 0; i < args->option_count; i++)
        count += args->options[i].id == id;
    return count;
}

json_t *args_array(const struct args *args, enum option_id id)
{
    json_t *array = args_has(args, id) ? json_array() : NULL;
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, id, &cursor));)
        json_array_append_new(array, json_lossy(slice_str(text)));
    return array;
}

int args_process(const struct args *args, size_t index, int64_t *number, struct err *e)
{
    uint64_t given = 0;
    if (index < args->operand_count &&
        (!slice_to_u64(slice_str(args->operands[index]), &given) || !given || given > INT32_MAX)) {
        err_set(e, &ERR_INVALID, "'%.100s' is not the number of a process", args->operands[index]);
        return err_remedy(e, "List them with `hutch ps %.100s`.", args->operands[0]);
    }
    *number = (int64_t)given;
    return 0;
}
