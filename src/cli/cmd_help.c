#include "base/mem.h"
#include "cli/command.h"
#include "cli/print.h"

static const char SUMMARY[] = "runs commands in disposable, hardened Linux boxes";
static const char EXAMPLES[] =
    "hutch run -- python3 -c 'print(6 * 7)'\n"
    "hutch run --in data.csv --out results -c 'wc -l /in/data.csv > /out/lines'\n"
    "hutch run --allow @pip --secret API_TOKEN@api.example.com -- ./agent.sh\n"
    "hutch create --name work && hutch shell work";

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

static option_set box_options_of(const struct command *command)
{
    return (command->options & BOX_OPTIONS) == BOX_OPTIONS ? BOX_OPTIONS : 0;
}

void command_print_help(const struct command *command)
{
    print_text(stdout, STYLE_BOLD, "Usage:");
    printf(" hutch %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->actions)
        print_commands("Actions", command->actions, 16);
    option_set for_box = box_options_of(command);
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
    printf("hutch %s.\n\n", SUMMARY);
    print_text(stdout, STYLE_BOLD, "Usage:");
    printf(" hutch COMMAND [OPTIONS] [ARGUMENTS]\n");
    for (const struct command_section *section = COMMAND_SECTIONS; section->heading; section++)
        print_commands(section->heading, section->commands, 10);
    print_examples(EXAMPLES);
    printf("\nSee `hutch COMMAND --help` for more, and `hutch --version` for the version.\n"
           "State is kept in HUTCH_HOME. Exit status 125 means that hutch itself failed.\n");
}

static json_t *describe_options(option_set options)
{
    json_t *list = json_array();
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *spec = &OPTIONS[id];
        const char letter[] = {'-', spec->letter, '\0'};
        if (options & OPTION(id))
            json_array_append_new(list, json_pack("{s:s,s:s?,s:s?,s:s}", "name", spec->name,
                                                  "short", spec->letter ? letter : NULL, "value",
                                                  spec->value, "help", spec->help));
    }
    return list;
}

static json_t *describe_alone(const struct command *command)
{
    option_set own = (command->options & ~box_options_of(command)) | OPTION(OPT_HELP);
    return json_pack("{s:s,s:s,s:s,s:s?,s:s,s:o,s:o,s:[]}", "name", command->name, "usage",
                     command->usage, "summary", command->summary, "details", command->details,
                     "examples", command->examples, "options", describe_options(own), "box_options",
                     describe_options(box_options_of(command)), "actions");
}

static json_t *describe(const struct command *command)
{
    json_t *described = describe_alone(command);
    for (const struct command *const *action = command->actions; action && *action; action++)
        json_array_append_new(json_object_get(described, "actions"), describe_alone(*action));
    return described;
}

static json_t *describe_all(void)
{
    json_t *sections = json_array();
    for (const struct command_section *section = COMMAND_SECTIONS; section->heading; section++) {
        json_t *commands = json_array();
        for (const struct command *const *command = section->commands; *command; command++)
            json_array_append_new(commands, describe(*command));
        json_array_append_new(
            sections, json_pack("{s:s,s:o}", "heading", section->heading, "commands", commands));
    }
    return json_pack("{s:s,s:s,s:s,s:o}", "version", HUTCH_VERSION, "summary", SUMMARY, "examples",
                     EXAMPLES, "sections", sections);
}

static int print_description(json_t *owned)
{
    print_json(owned);
    json_decref(owned);
    return 0;
}

static int help(const struct args *args, struct conn *conn, struct err *e)
{
    (void)conn;
    bool json = args_has(args, OPT_JSON);
    if (args->operand_count == 0 && json)
        return print_description(describe_all());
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
    if (json)
        return print_description(describe(command));
    command_print_help(command);
    return 0;
}

const struct command COMMAND_HELP = {
    .name = "help",
    .usage = "[COMMAND [ACTION]] [OPTIONS]",
    .summary = "Show the commands, or one command's options",
    .examples = "hutch help run\n"
                "hutch help policy explain",
    .options = OPTION(OPT_JSON),
    .max_operands = 2,
    .run = help,
};
