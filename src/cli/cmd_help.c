#include "base/mem.h"
#include "cli/command.h"
#include "cli/print.h"

static void print_heading(const char *heading)
{
    putchar('\n');
    print_text(stdout, STYLE_BOLD, "%s:", heading);
    putchar('\n');
}

static void print_examples(const char *examples)
{
    print_heading("Examples");
    struct slice rest = slice_str(examples), line;
    while (rest.len) {
        slice_split(&rest, '\n', &line);
        printf("  %.*s\n", (int)line.len, (const char *)line.ptr);
    }
}

static void print_options(option_set options)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *spec = &OPTIONS[id];
        if (!(options & OPTION(id)))
            continue;
        const char letter[] = {'-', spec->letter, ',', '\0'};
        AUTO_FREE char *form = mem_format("%s %s", spec->name, spec->value ? spec->value : "");
        printf("  %-3s %-21s %s\n", spec->letter ? letter : "", form, spec->help);
    }
}

static void print_commands(const char *heading, const struct command *const *commands, int width)
{
    print_heading(heading);
    for (; *commands; commands++)
        printf("  %-*s %s\n", width, (*commands)->name, (*commands)->summary);
}

void command_print_help(const struct command *command)
{
    print_text(stdout, STYLE_BOLD, "Usage:");
    printf(" hutch %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->actions)
        print_commands("Actions", command->actions, 16);
    option_set for_box = (command->options & BOX_OPTIONS) == BOX_OPTIONS ? BOX_OPTIONS : 0;
    option_set last = (command->options & OPTION(OPT_JSON)) | OPTION(OPT_HELP);
    print_heading("Options");
    print_options(command->options & ~for_box & ~last);
    print_options(last);
    if (for_box)
        print_heading("Box options (with their defaults)");
    print_options(for_box);
    print_examples(command->examples);
}

static void print_overview(void)
{
    printf("hutch runs commands in disposable, hardened Linux boxes.\n\n");
    print_text(stdout, STYLE_BOLD, "Usage:");
    printf(" hutch COMMAND [OPTIONS] [ARGUMENTS]\n");
    for (const struct command_section *section = COMMAND_SECTIONS; section->heading; section++)
        print_commands(section->heading, section->commands, 10);
    print_examples("hutch run -- python3 -c 'print(6 * 7)'\n"
                   "hutch run --in data.csv --out results -c 'wc -l /in/data.csv > /out/lines'\n"
                   "hutch run --allow @pip --secret API_TOKEN@api.example.com -- ./agent.sh\n"
                   "hutch create --name work && hutch shell work");
    printf("\nSee `hutch COMMAND --help` for more, and `hutch --version` for the version.\n"
           "State is kept in HUTCH_HOME. Exit status 125 means that hutch itself failed.\n");
}

static int help(const struct args *args, struct conn *conn, struct err *e)
{
    (void)conn;
    if (args->operand_count == 0) {
        print_overview();
        return 0;
    }
    const struct command *command = command_find(args->operands[0], e);
    if (command && args->operand_count > 1 && !command->actions)
        return args_misused(args, e, "unexpected argument '%.100s'", args->operands[1]);
    if (command && args->operand_count > 1)
        command = command_find_action(command, args->operands[1], e);
    if (!command)
        return -1;
    command_print_help(command);
    return 0;
}

const struct command COMMAND_HELP = {
    .name = "help",
    .usage = "[COMMAND [ACTION]]",
    .summary = "Show the commands, or one command's options",
    .examples = "hutch help run\n"
                "hutch help policy explain",
    .max_operands = 2,
    .run = help,
};
