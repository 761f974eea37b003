#include "cli/complete.h"

#include "base/text.h"
#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"

#include <ctype.h>
#include <string.h>

enum { OFFERED = 0, FILE_NAMES = 1 };

static void offer(const char *typed, const char *word, const char *meaning)
{
    if (!*word || !text_starts_with(word, typed))
        return;
    print_text(stdout, STYLE_PLAIN, "%s", word);
    putchar('\t');
    print_line("%s", meaning);
}

static void offer_commands(const char *typed, const struct command *const *commands)
{
    for (; commands && *commands; commands++) {
        const char *space = strchr((*commands)->name, ' ');
        offer(typed, space ? space + 1 : (*commands)->name, (*commands)->summary);
    }
}

static void offer_all_commands(const char *typed)
{
    for (const struct command_section *section = COMMAND_SECTIONS; section->heading; section++)
        offer_commands(typed, section->commands);
}

static void offer_options(const char *typed, const struct command *command)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (args_find_option(command, OPTIONS[id].name) == id)
            offer(typed, OPTIONS[id].name, OPTIONS[id].help);
}

/* Not a remote daemon's, since a key press should not wait for a network. */
static void offer_boxes(const char *typed)
{
    if (remote_is_chosen())
        return;
    AUTO_CONN struct conn conn = CONN_INIT;
    conn.never_starts_daemon = true;
    AUTO_BUF struct buf url = api_url("/v1/boxes");
    AUTO_JSON json_t *boxes = api_list(&conn, &url, &(struct err){0});
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        const json_t *box = json_array_get(boxes, i);
        offer(typed, field_text(box, "name"), field_text(box, "state"));
        offer(typed, field_text(box, "id"), field_text(box, "state"));
    }
}

static bool names_a_file(const char *placeholder)
{
    static const char *const kinds[] = {"FILE", "DIR", "PATH", "SRC", "DST"};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (strstr(placeholder, kinds[i]))
            return true;
    return false;
}

/* What the usage calls the operand at this index, such as ID or status|stop. For the caller to
 * free; NULL if it names none. */
static char *placeholder_of(const struct command *command, size_t index)
{
    struct slice rest = slice_str(command->usage), part;
    while (rest.len) {
        slice_split(&rest, ' ', &part);
        AUTO_FREE char *form = slice_dup(part);
        const char *word = form + strspn(form, "[");
        if (text_starts_with(word, "OPTIONS"))
            continue;
        if (!isalpha((unsigned char)*word))
            break;
        if (index-- == 0 || strstr(word, "..."))
            return slice_dup(slice_of(word, strcspn(word, ".[]")));
    }
    return NULL;
}

static bool has_ids_of_its_own(const struct command *command)
{
    return text_starts_with(command->name, "key ") || text_starts_with(command->name, "memory ");
}

static int complete_operand(const char *typed, const struct command *command, size_t index)
{
    AUTO_FREE char *placeholder = placeholder_of(command, index);
    if (!placeholder)
        return OFFERED;
    if (strcmp(placeholder, "ID") == 0 && !has_ids_of_its_own(command))
        offer_boxes(typed);
    char *rest = islower((unsigned char)*placeholder) ? placeholder : NULL;
    while (rest)
        offer(typed, strsep(&rest, "|"), "");
    return names_a_file(placeholder) ? FILE_NAMES : OFFERED;
}

/* The option whose value the next word is, or NULL. */
static const struct option_spec *awaiting_value(const struct command *command, const char *word)
{
    bool is_long = word[1] == '-';
    for (const char *letter = word + 1; *letter; letter++) {
        enum option_id id = args_find_option(command, is_long ? word : (char[]){'-', *letter, 0});
        if (id == OPTION_COUNT)
            break;
        if (is_long || OPTIONS[id].value)
            return OPTIONS[id].value && (is_long || !letter[1]) ? &OPTIONS[id] : NULL;
    }
    return NULL;
}

static int complete_arguments(const struct command *command, char *const *words)
{
    size_t operands = 0;
    const struct option_spec *awaiting = NULL;
    for (; words[1]; words++) {
        bool ends_options = strcmp(*words, "--") == 0;
        if (awaiting)
            awaiting = NULL;
        else if (**words == '-' && (*words)[1] && !ends_options)
            awaiting = awaiting_value(command, *words);
        else if (ends_options || operands++ == command->max_operands)
            return FILE_NAMES; /* in a box's command */
    }
    if (awaiting && strcmp(awaiting->value, "ID") == 0)
        offer_boxes(*words);
    if (awaiting)
        return names_a_file(awaiting->value) ? FILE_NAMES : OFFERED;
    if (**words != '-')
        return complete_operand(*words, command, operands);
    offer_options(*words, command);
    return strchr(*words, '=') ? FILE_NAMES : OFFERED;
}

int complete(char *const *words)
{
    struct err e = {0};
    bool asks_help =
        words[0] && words[1] && strcmp(words[0], COMMAND_HELP.name) == 0 && *words[1] != '-';
    words += asks_help;
    if (!words[0] || !words[1]) {
        offer_all_commands(words[0] ? words[0] : "");
        return OFFERED;
    }
    const struct command *command = command_find(*words++, &e);
    if (command && command->actions && !words[1]) {
        offer_commands(*words, command->actions);
        return OFFERED;
    }
    if (command && command->actions)
        command = command_find_action(command, *words++, &e);
    return command && !asks_help ? complete_arguments(command, words) : OFFERED;
}
