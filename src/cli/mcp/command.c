#include "cli/command.h"

#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/fields.h"
#include "cli/mcp/bridge.h"
#include "cli/mcp/tether.h"
#include "cli/new_box.h"
#include "cli/out_dir.h"
#include "cli/print.h"
#include "cli/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define NEW_BOX_OPTIONS (BOX_OPTIONS | OPTION(OPT_ENV))

static int check_options(const struct args *args, struct err *e)
{
    for (size_t i = 0; args_has(args, OPT_SERVED_BOX) && i < args->option_count; i++)
        if (OPTION(args->options[i].id) & NEW_BOX_OPTIONS)
            return args_misused(args, e, "%s is for a new box, and does not go with --box",
                                OPTIONS[args->options[i].id].name);
    if (args_has(args, OPT_JSON) && !args_has(args, OPT_HTTP))
        return args_misused(args, e, "--json goes only with --http");
    if (!args_has(args, OPT_PERSISTENT))
        return 0;
    err_set(e, &ERR_USAGE, "a box that ends with its client cannot be persistent");
    return err_remedy(e, "Make it with `hutch create --persistent`, and serve it with --box.");
}

static json_t *find_box(struct conn *conn, const char *name, struct err *e)
{
    AUTO_JSON json_t *box = api_box_call(conn, API_GET, name, "", e);
    if (!box || !*field_text(box, "reason"))
        return json_incref(box);
    err_set(e, &ERR_BOX_ENDED, "box %s has ended (%s)", field_text(box, "id"),
            field_text(box, "reason"));
    return NULL;
}

static json_t *make_box(const struct args *args, struct conn *holder, struct new_box *plan,
                        struct err *e)
{
    if (new_box_prepare(args, plan, e) < 0)
        return NULL;
    json_object_set_new(plan->request, "ephemeral", json_true());
    return new_box_create(holder, plan, e);
}

static char *find_origin(struct conn *conn, struct err *e)
{
    const char *remote = getenv("HUTCH_URL");
    if (remote && remote_is_chosen())
        return slice_dup(slice_of(remote, strlen(remote) - (remote[strlen(remote) - 1] == '/')));
    AUTO_BUF struct buf url = api_url("/v1/listener");
    AUTO_JSON json_t *listener = api_call(conn, API_POST, &url, NULL, e);
    return listener ? mem_strdup(field_text(listener, "url")) : NULL;
}

static int announce(const struct args *args, struct conn *conn, const char *id, const char *token,
                    struct err *e)
{
    AUTO_FREE char *origin = find_origin(conn, e);
    if (!origin)
        return -1;
    AUTO_FREE char *endpoint = mem_format("%s/mcp/%s", origin, id);
    AUTO_JSON json_t *shown = json_pack("{s:s,s:s++,s:s,s:s}", "box", id, "url", endpoint, "/",
                                        token, "endpoint", endpoint, "token", token);
    if (args_has(args, OPT_JSON)) {
        print_json(shown);
    } else {
        print_note("serving box %s until interrupted; the last part of the URL is its token", id);
        print_line("%s", field_text(shown, "url"));
    }
    return print_flush(e);
}

/* Returns whether it was for a signal. */
static bool await_end(int signal_fd, int done_fd)
{
    for (;;) {
        struct pollfd watched[] = {{.fd = signal_fd, .events = POLLIN},
                                   {.fd = done_fd, .events = POLLIN}};
        TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), -1));
        if (!watched[0].revents)
            return false;
        int number = signals_next(signal_fd);
        if (number != SIGWINCH && number != SIGCONT)
            return true;
    }
}

static int serve(const struct args *args, struct conn *conn, struct conn *holder, const char *id,
                 struct err *e)
{
    const struct tether tether = {.box_id = id,
                                  .holds_box = !args_has(args, OPT_SERVED_BOX),
                                  .is_lease = args_has(args, OPT_HTTP),
                                  .done_fd = eventfd(0, EFD_CLOEXEC)};
    int signal_fd = tether.done_fd < 0 ? err_sys(e, "cannot make an eventfd") : signals_catch(e);
    AUTO_JSON json_t *lease = NULL;
    if (signal_fd < 0 ||
        ((tether.holds_box || tether.is_lease) && !(lease = tether_start(&tether, holder, e))))
        return -1;
    if (tether.is_lease ? announce(args, conn, id, field_text(lease, "token"), e) < 0
                        : bridge_start(id, tether.done_fd, e) < 0)
        return -1;
    if (await_end(signal_fd, tether.done_fd) || !tether.is_lease)
        return 0;
    if (tether_outcome(e) < 0)
        return -1;
    print_note("box %s has ended", id);
    return 0;
}

static int note_snapshot(json_t *snapshot, void *prefix, struct err *e)
{
    (void)e;
    const char *name = field_text(snapshot, "name");
    if (strstr(name, prefix))
        print_note("the model left a snapshot; `hutch snapshots rm %s` removes it", name);
    return 0;
}

/* The daemon removes the forks in any case. This is to wait for that, and to tell what is left. */
static void see_copies_off(struct conn *conn, const json_t *forks, const char *id)
{
    struct err unused;
    for (size_t i = 0; i < json_array_size(forks); i++) {
        const json_t *fork = json_array_get(forks, i);
        api_box_do(conn, API_GET, field_text(fork, "id"), "/wait", &unused);
        project_report_end(conn, fork, NULL);
    }
    AUTO_BUF struct buf url = api_url("/v1/snapshots");
    AUTO_FREE char *prefix = mem_format("mcp-%s-", id);
    api_each(conn, &url, note_snapshot, prefix, &unused);
}

static int end_box(struct conn *conn, const json_t *box, const char *out_path, struct err *e)
{
    const char *id = field_text(box, "id");
    AUTO_FREE char *label = mem_format("hutch.mcp=%s", id);
    AUTO_BUF struct buf url = api_url("/v1/boxes");
    api_query(&url, "label", label);
    AUTO_JSON json_t *forks = api_list(conn, &url, e);
    int status = out_dir_end_box(conn, id, out_path, e);
    project_report_end(conn, box, NULL);
    see_copies_off(conn, forks, id);
    return status;
}

static int run(const struct args *args, struct conn *conn, struct err *e)
{
    if (check_options(args, e) < 0 || (!args_has(args, OPT_HTTP) && bridge_claim_streams(e) < 0))
        return -1;
    const char *served = args_text(args, OPT_SERVED_BOX);
    AUTO_NEW_BOX struct new_box plan = {.policy.default_ttl_seconds = NEW_BOX_ATTENDED_TTL_SECONDS};
    AUTO_CONN struct conn holder = CONN_INIT;
    AUTO_JSON json_t *box = served ? find_box(conn, served, e) : make_box(args, &holder, &plan, e);
    struct process_ref checked;
    if (!box || process_ref_set(&checked, field_text(box, "id"), 0, e) < 0 ||
        serve(args, conn, &holder, checked.box, e) < 0)
        return -1;
    return served ? 0 : end_box(conn, box, plan.out_path, e);
}

const struct command COMMAND_MCP = {
    .name = "mcp",
    .usage = "[OPTIONS]",
    .summary = "Give an MCP client a box as tools",
    .details =
        "The client starts this and talks to it on stdin and stdout, or with --http uses the URL\n"
        "that it prints. The box is made from these options, which the model cannot change, and\n"
        "goes when this ends. A box that --box names stays.",
    .examples = "hutch mcp --project . --allow @pip\n"
                "hutch mcp --http --image code-interpreter --in data.csv --out results\n"
                "hutch mcp --box work",
    .options = NEW_BOX_OPTIONS | OPTION(OPT_HTTP) | OPTION(OPT_SERVED_BOX) | OPTION(OPT_JSON),
    .run = run,
};
