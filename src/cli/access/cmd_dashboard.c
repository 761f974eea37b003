#include "base/fd.h"
#include "base/text.h"
#include "cli/access/remote.h"
#include "cli/api.h"
#include "cli/command.h"
#include "cli/fields.h"
#include "cli/print.h"
#include "cli/variable.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NULL where there is no screen, since xdg-open would then start a browser in the terminal. */
static const char *find_opener(void)
{
    bool has_screen = variable_or("DISPLAY", NULL) || variable_or("WAYLAND_DISPLAY", NULL);
    return variable_or("BROWSER", has_screen ? "xdg-open" : NULL);
}

/* The browser outlives us, and must not keep a pipe of our caller's open. */
static void open_in_browser(const char *opener, const char *url)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t settings;
    posix_spawn_file_actions_init(&files);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&settings);
    posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSID);
    char *const argv[] = {(char *)opener, (char *)url, NULL};
    int failure = posix_spawnp(&(pid_t){0}, opener, &files, &settings, argv, environ);
    if (failure)
        print_note("cannot start %s (%s); open the link yourself", opener, strerror(failure));
    posix_spawnattr_destroy(&settings);
    posix_spawn_file_actions_destroy(&files);
}

/* Takes request. */
static json_t *make_link(struct conn *conn, json_t *request, struct err *e)
{
    AUTO_JSON json_t *body = request;
    AUTO_BUF struct buf url = api_url("/v1/dashboard/links");
    AUTO_JSON json_t *link = api_call(conn, API_POST, &url, body, e);
    /* Another program is handed this, and the daemon is trusted less than we are. */
    if (link && !text_starts_with(field_text(link, "url"), "http://")) {
        err_set(e, &ERR_INTERNAL, "the daemon's answer made no sense");
        return NULL;
    }
    return json_incref(link);
}

static json_t *remote_link(struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/boxes?limit=1");
    AUTO_JSON json_t *proof_of_key = api_call(conn, API_GET, &url, NULL, e);
    if (!proof_of_key)
        return NULL;
    const char *base = getenv("HUTCH_URL");
    print_note("the page will ask for your API key");
    return json_pack("{s:s+,s:n}", "url", base,
                     slice_ends_with(slice_str(base), "/") ? "dashboard/" : "/dashboard/",
                     "expires_at");
}

static int open_dashboard(const struct args *args, struct conn *conn, struct err *e)
{
    bool is_remote = remote_is_chosen();
    AUTO_JSON json_t *shown = is_remote ? remote_link(conn, e) : make_link(conn, json_object(), e);
    if (!shown)
        return -1;
    if (args_has(args, OPT_JSON))
        print_json(shown);
    else
        print_line("%s", field_text(shown, "url"));
    const char *opener = args_has(args, OPT_NO_OPEN) ? NULL : find_opener();
    if (!opener)
        return 0;
    /* Any user can read a program's arguments, so the link in them is good for our browser alone.
     */
    AUTO_JSON json_t *opened =
        is_remote ? json_incref(shown)
                  : make_link(conn, json_pack("{s:I}", "uid", (json_int_t)geteuid()), e);
    if (opened)
        open_in_browser(opener, field_text(opened, "url"));
    return opened ? 0 : -1;
}

const struct command COMMAND_DASHBOARD = {
    .name = "dashboard",
    .usage = "[OPTIONS]",
    .summary = "Watch and steer your boxes in a browser",
    .details =
        "It prints a login link, opens the page with $BROWSER or xdg-open, and returns. The link\n"
        "works once, within 10 minutes. The login lasts 12 hours, or until `hutch key revoke`.",
    .examples = "hutch dashboard\n"
                "hutch dashboard --no-open",
    .options = OPTION(OPT_NO_OPEN) | OPTION(OPT_JSON),
    .run = open_dashboard,
};
