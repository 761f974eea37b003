#include "base/mem.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "policy/review.h"

#include <inttypes.h>
#include <string.h>

struct record {
    json_t *denials;
    int64_t unlisted; /* denials that were only counted */
};

static int take_event(json_t *event, void *context, struct err *e)
{
    (void)e;
    struct record *record = context;
    json_t *data = json_object_get(event, "data");
    if (field_is(event, "type", "network.denied"))
        json_array_append(record->denials, data);
    else
        record->unlisted += json_integer_at(json_object_get(data, "counts"), "network.denied");
    return 0;
}

static int read_events(struct conn *conn, const char *box, const char *type, struct record *record,
                       struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/events");
    api_query(&url, "box", box);
    api_query(&url, "type", type);
    return api_each(conn, &url, take_event, record, e);
}

static json_t *as_options(const json_t *rules)
{
    AUTO_BUF struct buf text = {.max = SIZE_MAX / 2};
    size_t i;
    json_t *rule;
    json_array_foreach (rules, i, rule) {
        /* A rule's text never holds a single quote. */
        const char *word = json_string_value(rule);
        const char *quote =
            word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789.:_-")] ? "'" : "";
        buf_printf(&text, "%s--allow %s%s%s", i ? " " : "", quote, word, quote);
    }
    return json_lossy(buf_slice(&text));
}

/* All of it is a policy file. */
static void print_suggestion(const json_t *suggestion)
{
    const json_t *rules = json_object_get(suggestion, "allow");
    size_t i;
    json_t *item;
    if (json_array_size(rules))
        puts("# The box chose these destinations: keep only those that you trust.");
    else
        puts("# The box was denied nothing that a rule could allow.");
    printf("version: 1\nprofiles:\n  default:\n    network:\n      allow:%s\n",
           json_array_size(rules) ? "" : " []");
    json_array_foreach (rules, i, item)
        print_line("        - %s", json_string_value(item));
    if (json_array_size(rules))
        print_line("# As options: %s", field_text(suggestion, "options"));
    json_array_foreach (json_object_get(suggestion, "ungrantable"), i, item)
        print_line("# No rule would help: %s", field_text(item, "message"));
}

static int suggest(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *denials = json_array();
    struct record record = {.denials = denials};
    if (read_events(conn, args->operands[0], "network.denied", &record, e) < 0 ||
        read_events(conn, args->operands[0], "network.summary", &record, e) < 0)
        return -1;
    AUTO_JSON json_t *suggestion = policy_suggest(denials);
    json_object_set_new(suggestion, "options", as_options(json_object_get(suggestion, "allow")));
    json_object_set_new(suggestion, "unlisted", json_integer(record.unlisted));
    if (args_has(args, OPT_JSON))
        print_json(suggestion);
    else
        print_suggestion(suggestion);
    if (record.unlisted)
        print_note("warning: %" PRId64 " more denials were only counted, so rules may be missing",
                   record.unlisted);
    return 0;
}

const struct command COMMAND_POLICY_SUGGEST = {
    .name = "policy suggest",
    .usage = "ID [OPTIONS]",
    .summary = "Print the smallest rules that would have allowed what a box was denied",
    .details =
        "The output is a policy file, with the same rules as options in a comment. It works\n"
        "for a box that is gone, too. Read it first: the box chose the destinations.",
    .examples = "hutch policy suggest work > policy.yaml\n"
                "hutch policy suggest work --json",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = suggest,
};
