#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"

#include <string.h>

static void add_duration_unit(json_t *object, const char *key)
{
    const json_t *seconds = json_object_get(object, key);
    struct unit_text duration = units_duration((int64_t)(json_number_value(seconds) * 1000));
    if (json_is_number(seconds))
        json_object_set_new(object, key, json_string(duration.text));
    else
        json_object_del(object, key);
}

/* Turns the members of limits and usage that are bytes or seconds into text for people. */
static void add_units(json_t *amounts)
{
    static const char *const sizes[] = {"memory", "peak_memory", "disk"};
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        struct unit_text size = units_size((uint64_t)json_integer_at(amounts, sizes[i]));
        if (json_is_integer(json_object_get(amounts, sizes[i])))
            json_object_set_new(amounts, sizes[i], json_string(size.text));
    }
    add_duration_unit(amounts, "ttl");
}

static void print_row(const char *key, json_t *value)
{
    AUTO_BUF struct buf text = {.max = MIB(1)};
    if (json_is_object(value))
        field_put_pairs(&text, value);
    else if (!json_is_null(value))
        field_put_value(&text, value);
    if (text.len == 0)
        return;
    print_text(stdout, STYLE_BOLD, "%-14s ", key);
    print_line("%s", buf_str(&text));
}

static void print_network(const json_t *network)
{
    const json_t *rules = json_object_get(network, "allow");
    print_text(stdout, STYLE_BOLD, "%-14s ", "network");
    print_line("%s%s up, %s down; revision %.12s",
               json_array_size(rules) ? "" : "nothing allowed; ",
               units_size((uint64_t)json_integer_at(network, "bytes_up")).text,
               units_size((uint64_t)json_integer_at(network, "bytes_down")).text,
               field_text(network, "revision"));
    size_t i;
    json_t *item;
    json_array_foreach (rules, i, item) {
        print_text(stdout, STYLE_BOLD, "%-14s ", i ? "" : "  allow");
        print_line("%s  (%s)", field_text(item, "rule"), field_text(item, "origin"));
    }
    json_array_foreach (json_object_get(network, "secrets"), i, item) {
        AUTO_BUF struct buf hosts = {.max = MIB(1)};
        field_put_list(&hosts, json_object_get(item, "hosts"));
        print_text(stdout, STYLE_BOLD, "%-14s ", i ? "" : "  secrets");
        print_line("%s towards %s  (%s)", field_text(item, "name"), buf_str(&hosts),
                   field_text(item, "source"));
    }
}

static int inspect(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *box = api_box_call(conn, API_GET, args->operands[0], "", e);
    if (!box)
        return -1;
    if (args_has(args, OPT_JSON)) {
        print_json(box);
        return 0;
    }
    if (field_is(box, "family", field_text(box, "id")))
        json_object_del(box, "family");
    AUTO_BUF struct buf told = {.max = KIB(1)};
    field_put_list(&told, json_object_get(box, "usage_by_guest"));
    json_object_set_new(box, "usage_by_guest", json_string(buf_str(&told)));
    add_duration_unit(box, "idle");
    add_units(json_object_get(box, "limits"));
    add_units(json_object_get(box, "usage"));
    const char *key;
    json_t *value;
    json_object_foreach (box, key, value) {
        if (strcmp(key, "network") == 0 && json_is_object(value))
            print_network(value);
        else if (!json_is_array(value))
            print_row(key, value);
        for (size_t i = 0; i < json_array_size(value); i++)
            print_row(i == 0 ? key : "", json_array_get(value, i));
    }
    return 0;
}

const struct command COMMAND_INSPECT = {
    .name = "inspect",
    .usage = "ID [OPTIONS]",
    .summary = "Show a box's state, limits, usage and network, and what enforces them",
    .examples = "hutch inspect work\n"
                "hutch inspect work --json",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = inspect,
};
