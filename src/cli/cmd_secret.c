#include "base/fd.h"
#include "base/text.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "cli/print.h"
#include "cli/secrets.h"
#include "cli/terminal.h"
#include "cli/values.h"

#include <unistd.h>

/* A terminal drops, without a word, what is typed beyond this in one line. */
enum { LONGEST_TYPED_LINE = 4095 };

static int prompt(const char *name, struct buf *value, struct err *e)
{
    if (!terminal_hide_typing()) {
        err_set(e, &ERR_USAGE, "the terminal cannot hide what you type");
        return err_remedy(e, "Run this in the foreground, or pipe the value in.");
    }
    print_text(stderr, STYLE_BOLD, "Value of %s (not shown): ", name);
    fflush(stderr);
    ssize_t n = fd_read_into(STDIN_FILENO, value, value->max);
    /* Further lines of a paste must not reach the shell. */
    bool has_more = terminal_drop_typing();
    terminal_restore(false);
    fputc('\n', stderr);
    if (n < 0)
        return err_file(e, "cannot read the terminal");
    if (!has_more && n < LONGEST_TYPED_LINE)
        return 0;
    err_set(e, &ERR_INVALID, "that is more than one line, or too long for a terminal");
    return err_remedy(e, "Pipe it in: hutch secret set %s < FILE", name);
}

static int set(const struct args *args, struct conn *conn, struct err *e)
{
    const char *name = args->operands[0];
    if (args->operand_count > 1) {
        err_set(e, &ERR_USAGE, "a value is never taken as an argument, where others could see it");
        return err_remedy(e, "Give the name alone, and type the value or pipe it in.");
    }
    AUTO_BUF struct buf bytes = {.max = SECRET_MAX_INPUT};
    bool typed = isatty(STDIN_FILENO);
    if (value_secret_name("secret set", name, NULL, e) < 0 ||
        (typed ? prompt(name, &bytes, e) : input_read(STDIN_FILENO, "stdin", &bytes, e)) < 0)
        return -1;
    json_t *value = secret_from_bytes(text_without_line_end(buf_slice(&bytes)), "stdin", e);
    if (!value)
        return -1;
    AUTO_JSON json_t *body = json_pack("{s:o}", "value", value);
    AUTO_BUF struct buf url = api_item_url("/v1/secrets/", name, "");
    return api_do(conn, API_PUT, &url, body, e);
}

static void add_row(struct table *table, const json_t *secret)
{
    table_add_row(table,
                  (const char *[]){field_text(secret, "name"), field_text(secret, "created_at"),
                                   field_text(secret, "updated_at")});
}

static int list(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/secrets");
    static const char *const heading[] = {"NAME", "CREATED", "UPDATED", NULL};
    return listing_show(args, conn, &url, heading, add_row, e);
}

static int remove_secrets(const struct args *args, struct conn *conn, struct err *e)
{
    for (size_t i = 0; i < args->operand_count; i++)
        if (value_secret_name("secret rm", args->operands[i], NULL, e) < 0)
            return -1;
    for (size_t i = 0; i < args->operand_count; i++) {
        AUTO_BUF struct buf url = api_item_url("/v1/secrets/", args->operands[i], "");
        if (api_do(conn, API_DELETE, &url, NULL, e) < 0)
            return -1;
    }
    return 0;
}

static const struct command SET = {
    .name = "secret set",
    .usage = "NAME",
    .summary = "Store a value, read from stdin or typed at a prompt",
    .details = "One final newline is dropped. Running boxes that use NAME have the new value when\n"
               "this returns.",
    .examples = "hutch secret set API_TOKEN\n"
                "gh auth token | hutch secret set GITHUB_TOKEN",
    .min_operands = 1,
    .max_operands = ANY_NUMBER, /* so that a value given by mistake is not quoted back */
    .run = set,
};

static const struct command LIST = {
    .name = "secret ls",
    .usage = "[OPTIONS]",
    .summary = "List the stored names",
    .examples = "hutch secret ls --json",
    .options = OPTION(OPT_JSON),
    .run = list,
};

static const struct command REMOVE = {
    .name = "secret rm",
    .usage = "NAME...",
    .summary = "Delete stored values, also from the running boxes that use them",
    .examples = "hutch secret rm API_TOKEN",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = remove_secrets,
};

const struct command COMMAND_SECRET = {
    .name = "secret",
    .usage = "set|ls|rm ...",
    .summary = "Keep secrets in hutch's store, which never gives them back",
    .details = "--secret NAME@HOST uses the store when you have no variable NAME.",
    .examples = "hutch secret set API_TOKEN\n"
                "hutch run --secret API_TOKEN@api.example.com -- python3 agent.py",
    .actions = (const struct command *const[]){&SET, &LIST, &REMOVE, NULL},
};
