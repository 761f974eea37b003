#include "cli/api.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/event_text.h"
#include "cli/fields.h"
#include "cli/print.h"

struct listing {
    bool json;
    int64_t last_seq;
    struct retry retry;
};

static int print_event(json_t *event, void *context, struct err *e)
{
    (void)e;
    struct listing *listing = context;
    listing->last_seq = json_integer_at(event, "seq");
    listing->retry = (struct retry){0};
    if (listing->json) {
        print_json(event);
        return 0;
    }
    AUTO_BUF struct buf data = {.max = MIB(1)};
    event_text_put(&data, event);
    print_text(stdout, STYLE_DIM, "%s", field_text(event, "time"));
    print_text(stdout, STYLE_PLAIN, "  %s  ", field_text(event, "box"));
    print_text(stdout, event_is_trouble(event) ? STYLE_WARN : STYLE_BOLD, "%-*s", data.len ? 17 : 0,
               field_text(event, "type"));
    print_line("%s%s", data.len ? " " : "", buf_str(&data));
    return 0;
}

static struct buf events_url(const struct args *args)
{
    struct buf url = api_url("/v1/events");
    api_query(&url, "box", args->operands[0]);
    api_query(&url, "type", args_text(args, OPT_WITH_TYPE));
    api_query(&url, "principal", args_text(args, OPT_WITH_PRINCIPAL));
    api_query(&url, "since", args_text(args, OPT_SINCE));
    api_query(&url, "until", args_text(args, OPT_UNTIL));
    api_query_selectors(&url, args);
    return url;
}

static int follow_once(const struct args *args, struct conn *conn, struct listing *listing,
                       struct err *e)
{
    AUTO_BUF struct buf url = events_url(args), pending = {.max = MIB(4)};
    api_query(&url, "follow", "true");
    if (listing->last_seq)
        api_query_number(&url, "after", (uint64_t)listing->last_seq);
    if (conn_request(conn, &(struct request){.method = "GET", .url = &url}, e) < 0)
        return -1;
    json_t *event;
    int more;
    while ((more = api_read_line(conn, &pending, &event, e)) > 0) {
        print_event(event, listing, e);
        json_decref(event);
        bool has_next = slice_contains(buf_slice(&pending), "\n");
        if (!has_next && print_flush(e) < 0)
            return -1;
    }
    if (more == 0 && args->operand_count == 0 && !args_has(args, OPT_UNTIL))
        return err_set(e, &ERR_DAEMON_LOST, "the daemon ended the stream of events");
    return more;
}

static int events(const struct args *args, struct conn *conn, struct err *e)
{
    struct listing listing = {.json = args_has(args, OPT_JSON)};
    if (!args_has(args, OPT_FOLLOW)) {
        AUTO_BUF struct buf url = events_url(args);
        return api_each(conn, &url, print_event, &listing, e);
    }
    while (follow_once(args, conn, &listing, e) < 0)
        if (!retry_allows(&listing.retry, e))
            return -1;
    return 0;
}

const struct command COMMAND_EVENTS = {
    .name = "events",
    .usage = "[ID] [OPTIONS]",
    .summary = "Print what happened: life cycle, commands, file calls, network, limits hit",
    .details =
        "Events are kept for 30 days unless the manifest says otherwise, also for a box that was\n"
        "removed. --json prints one object a line. With an ID, -f returns when that box ends.",
    .examples = "hutch events work\n"
                "hutch events work --type network.denied\n"
                "hutch events --type 'tool.*' --since 2h --principal support\n"
                "hutch events -f --json --workflow nightly",
    .options = OPTION(OPT_FOLLOW) | OPTION(OPT_WITH_SESSION) | OPTION(OPT_WITH_WORKFLOW) |
               OPTION(OPT_WITH_TYPE) | OPTION(OPT_WITH_PRINCIPAL) | OPTION(OPT_SINCE) |
               OPTION(OPT_UNTIL) | OPTION(OPT_JSON),
    .max_operands = 1,
    .run = events,
};
