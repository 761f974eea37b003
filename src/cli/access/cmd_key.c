#include "cli/access/new_key.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/listing.h"
#include "cli/print.h"

#include <inttypes.h>

static int create(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *key = new_key_create(args, json_object(), conn, e);
    if (!key)
        return -1;
    if (args_has(args, OPT_JSON)) {
        print_json(key);
        return 0;
    }
    print_line("%s", field_text(key, "key"));
    print_note("this is key %s, of %s. It is not shown again.", field_text(key, "id"),
               field_text(key, "principal"));
    if (!args_has(args, OPT_PRINCIPAL))
        print_note("warning: it can use all your boxes; give --principal for someone else's key");
    return 0;
}

static void add_row(struct table *table, const json_t *key)
{
    AUTO_BUF struct buf profiles = {.max = KIB(32)};
    field_put_list(&profiles, json_object_get(key, "profiles"));
    AUTO_FREE char *boxes = mem_format("%" PRId64, json_integer_at(key, "max_boxes"));
    AUTO_FREE char *rate = mem_format("%" PRId64 "/s", json_integer_at(key, "rate"));
    table_add_row(table,
                  (const char *[]){field_text(key, "id"), json_text_at(key, "name", "-"),
                                   field_text(key, "principal"),
                                   profiles.len ? buf_str(&profiles) : "-", boxes, rate,
                                   *field_text(key, "expires_at")
                                       ? (const char *)field_time_from_now(key, "expires_at").text
                                       : "never"});
}

static int list(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/keys");
    static const char *const heading[] = {"ID",    "NAME", "PRINCIPAL", "PROFILES",
                                          "BOXES", "RATE", "EXPIRES",   NULL};
    return listing_show(args, conn, &url, heading, add_row, e);
}

static int revoke_keys(const struct args *args, struct conn *conn, struct err *e)
{
    for (size_t i = 0; i < args->operand_count; i++) {
        AUTO_BUF struct buf url = api_item_url("/v1/keys/", args->operands[i], "");
        if (api_do(conn, API_DELETE, &url, NULL, e) < 0)
            return -1;
    }
    return 0;
}

static const struct command CREATE = {
    .name = "key create",
    .usage = "[OPTIONS]",
    .summary = "Make a key, and print it once",
    .details =
        "Its boxes get its profile's network and what --allow and --secret add here, and never\n"
        "more. It carries your present mirrors, proxies and secrets, which its holder cannot read.",
    .examples = "hutch key create --principal support --profile reviewer --expires 30d\n"
                "hutch key create --principal ci --allow @pip --max-boxes 20",
    .options = KEY_OPTIONS | OPTION(OPT_PRINCIPAL),
    .run = create,
};

static const struct command LIST = {
    .name = "key ls",
    .usage = "[OPTIONS]",
    .summary = "List the keys that are in force",
    .examples = "hutch key ls --json",
    .options = OPTION(OPT_JSON),
    .run = list,
};

static const struct command REVOKE = {
    .name = "key revoke",
    .usage = "ID...",
    .summary = "End keys, with their requests, previews and tokens",
    .details =
        "ID is as `hutch key ls` shows it, or the key itself. Its boxes run on: see `hutch rm`.",
    .examples = "hutch key revoke 3f9c2a71b0de",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = revoke_keys,
};

const struct command COMMAND_KEY = {
    .name = "key",
    .usage = "create|ls|revoke ...",
    .summary = "Let other programs and people use this daemon over TCP",
    .details = "A key sees only its principal's boxes. `hutch serve --listen` opens the port.",
    .examples = "key=$(hutch key create --principal support)\n"
                "HUTCH_URL=https://hutch.example.com:7443 HUTCH_API_KEY=$key hutch run -- id",
    .actions = (const struct command *const[]){&CREATE, &LIST, &REVOKE, NULL},
};
