#include "cli/approvals/requests.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"

#include <string.h>

static void print_request(const json_t *request)
{
    AUTO_BUF struct buf text = {.max = REQUEST_TEXT_MAX};
    request_put_text(&text, request);
    fputs(buf_str(&text), stdout);
}

static int list(const struct args *args, struct conn *conn, struct err *e)
{
    AUTO_JSON json_t *requests = requests_list(conn, args->operands[0], args_has(args, OPT_ALL), e);
    if (!requests)
        return -1;
    if (args_has(args, OPT_JSON)) {
        print_json(requests);
        return 0;
    }
    for (size_t i = 0; i < json_array_size(requests); i++) {
        if (i)
            putchar('\n');
        print_request(json_array_get(requests, i));
    }
    if (json_array_size(requests) == 0)
        print_note("there are no requests%s", args_has(args, OPT_ALL) ? "" : " that wait");
    return 0;
}

static int answer(const struct args *args, struct conn *conn, bool approves, struct err *e)
{
    AUTO_JSON json_t *request =
        request_answer(conn, args->operands[0], approves, args_has(args, OPT_FOR_SESSION), e);
    if (request)
        (args_has(args, OPT_JSON) ? print_json : print_request)(request);
    return request ? 0 : -1;
}

static int approve(const struct args *args, struct conn *conn, struct err *e)
{
    return answer(args, conn, true, e);
}

static int reject(const struct args *args, struct conn *conn, struct err *e)
{
    return answer(args, conn, false, e);
}

static int webhook_secret(const struct args *args, struct conn *conn, struct err *e)
{
    const char *word = args->operands[0];
    if (word && strcmp(word, "new") != 0)
        return args_misused(args, e, "`hutch webhook-secret` takes only the word `new`");
    AUTO_BUF struct buf url = api_url("/v1/webhook-secret");
    AUTO_JSON json_t *reply = api_call(conn, word ? API_POST : API_GET, &url, NULL, e);
    if (reply)
        print_line("%s", field_text(reply, "secret"));
    return reply ? 0 : -1;
}

static const struct command APPROVALS = {
    .name = "approvals",
    .usage = "[ID] [OPTIONS]",
    .summary = "List the requests that wait for approval, with their exact arguments",
    .details = "With an ID, those of that box. --all adds the answered ones of the last 30 days.",
    .examples = "hutch approvals\n"
                "hutch approvals work --all --json",
    .options = OPTION(OPT_ALL) | OPTION(OPT_JSON),
    .max_operands = 1,
    .run = list,
};

static const struct command APPROVE = {
    .name = "approve",
    .usage = "REQUEST [OPTIONS]",
    .summary = "Let a waiting request go ahead",
    .details =
        "It covers that one call or connection. With --for-session it also covers requests\n"
        "with the very same arguments in that session, for 8 hours unless the manifest says\n"
        "otherwise.",
    .examples = "hutch approve 3f9c2a71d04e\n"
                "hutch approve 3f9c2a71d04e --for-session",
    .options = OPTION(OPT_FOR_SESSION) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = approve,
};

static const struct command REJECT = {
    .name = "reject",
    .usage = "REQUEST [OPTIONS]",
    .summary = "Deny a waiting request, or take back an approval for the session",
    .examples = "hutch reject 3f9c2a71d04e",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = reject,
};

static const struct command WEBHOOK_SECRET = {
    .name = "webhook-secret",
    .usage = "[new]",
    .summary = "Print the secret that signs the approvals webhook",
    .details = "With `new`, it is replaced first.",
    .examples = "hutch webhook-secret\n"
                "hutch webhook-secret new",
    .max_operands = 1,
    .run = webhook_secret,
};

const struct command *const APPROVAL_COMMANDS[] = {&APPROVALS, &APPROVE, &REJECT, &WEBHOOK_SECRET,
                                                   NULL};
