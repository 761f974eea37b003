#include "cli/image/obtain.h"

#include "base/clock.h"
#include "cli/api.h"
#include "cli/build/build.h"
#include "cli/fields.h"
#include "cli/image/credentials.h"
#include "cli/image/progress.h"
#include "cli/print.h"
#include "cli/upstream.h"
#include "cli/variable.h"

#include <stdlib.h>
#include <string.h>

#define TIMEOUT_VARIABLE "HUTCH_PULL_TIMEOUT"

struct buf image_url(const char *name, const char *suffix)
{
    return api_item_url("/v1/images/", name, suffix);
}

static const struct args *options_of(const struct image_wish *wish)
{
    static const struct args none;
    return wish->args ? wish->args : &none;
}

static int put_timeout(json_t *request, struct err *e)
{
    const char *text = variable_or(TIMEOUT_VARIABLE, NULL);
    int64_t ms;
    if (!text)
        return 0;
    if (units_parse_duration(TIMEOUT_VARIABLE, text, &ms, e) < 0)
        return -1;
    if (ms < SECONDS(1) || ms > HOURS(1))
        return err_set(e, &ERR_INVALID, TIMEOUT_VARIABLE " must be from 1s to 1h");
    json_object_set_new(request, "timeout", json_thousandths((uint64_t)ms));
    return 0;
}

static int describe_pull(const struct image_wish *wish, json_t *request, struct err *e)
{
    struct image_name name;
    if (image_name_parse(wish->name, &name, e) < 0)
        return -1;
    json_object_set_new(request, "name", json_string(name.text));
    if (args_has(options_of(wish), OPT_PLAIN_HTTP))
        json_object_set_new(request, "plain_http", json_true());
    if (put_timeout(request, e) < 0 || upstream_put(options_of(wish), request, e) < 0)
        return -1;
    return name.shipped ? 0 : credentials_put(&name, request, e);
}

static json_t *pull_once(struct conn *conn, struct slice body, struct progress *progress,
                         struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/images/pull"), pending = {.max = MIB(4)};
    const struct request request = {
        .method = "POST", .url = &url, .content_type = "application/json", .body = body};
    if (conn_request(conn, &request, e) < 0)
        return NULL;
    AUTO_JSON json_t *last = NULL;
    json_t *line;
    int more;
    while ((more = api_read_line(conn, &pending, &line, e)) > 0) {
        if (json_object_get(line, "progress"))
            progress_show(progress, json_object_get(line, "progress"));
        else if (!last)
            last = json_incref(line);
        json_decref(line);
    }
    if (more == 0 && last)
        return json_incref(last);
    if (more == 0)
        err_set(e, &ERR_INTERNAL, "the daemon's answer to a pull made no sense");
    return NULL;
}

json_t *image_pull(struct conn *conn, const struct image_wish *wish, struct err *e)
{
    AUTO_JSON json_t *request = json_object();
    if (describe_pull(wish, request, e) < 0)
        return NULL;
    AUTO_BUF struct buf body = {.max = SIZE_MAX / 2};
    json_write(&body, request);
    struct progress progress = {.quiet = wish->quiet || args_has(options_of(wish), OPT_QUIET)};
    struct retry retry = {0};
    json_t *outcome;
    do
        outcome = pull_once(conn, buf_slice(&body), &progress, e);
    while (!outcome && retry_allows(&retry, e));
    progress_end(&progress);
    const json_t *warnings = progress.quiet ? NULL : json_object_get(outcome, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        print_note("the registry warns: %s", json_string_value(json_array_get(warnings, i)) ?: "");
    return outcome;
}

static int refuse_bare_word(const char *word, struct err *e)
{
    err_set(e, &ERR_NO_IMAGE, "there is no image or snapshot '%s'", word);
    return err_remedy(e, "Fetch it with `hutch image pull %s`, or see `hutch image ls`.", word);
}

int image_obtain(struct conn *conn, const struct image_wish *wish, struct err *e)
{
    struct image_name name;
    if (image_name_parse(wish->name, &name, e) < 0) {
        if (image_id_digits(wish->name) || !strpbrk(wish->name, "/:@"))
            err_set(e, &ERR_NO_IMAGE, "there is no image or snapshot '%.200s'", wish->name);
        e->kind = &ERR_NO_IMAGE;
        return -1;
    }
    if (name.shipped)
        return build_shipped(name.text, options_of(wish), conn, wish->quiet, e);
    if (name.bare && (!wish->any_name || image_id_digits(wish->name)))
        return refuse_bare_word(wish->name, e);
    print_note("pulling %s, which is not here yet", name.text);
    AUTO_JSON json_t *outcome = image_pull(conn, wish, e);
    return outcome ? 0 : -1;
}

json_t *image_ensure(struct conn *conn, const struct image_wish *wish, struct err *e)
{
    AUTO_BUF struct buf url = image_url(wish->name, "");
    json_t *image = api_call(conn, API_GET, &url, NULL, e);
    if (image || e->kind != &ERR_NO_IMAGE || image_obtain(conn, wish, e) < 0)
        return image;
    return api_call(conn, API_GET, &url, NULL, e);
}
