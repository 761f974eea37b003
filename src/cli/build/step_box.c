#include "cli/build/step_box.h"

#include "cli/fields.h"
#include "cli/print.h"
#include "cli/result.h"
#include "cli/terminal.h"
#include "wire/copy_step.h"
#include "wire/msg.h"

#include <unistd.h>

enum { PIECE = 256 * 1024, QUIET_TAIL = 16 * 1024 };

/* What to do about a step that had no root. */
static const char ROOT_REMEDY[] =
    "If it needs root, build FROM an OCI image with subordinate ids (see `hutch doctor`), or run "
    "hutch as root.";

static int prepare(const struct args *args, struct new_box *plan, struct err *e)
{
    plan->policy.default_ttl_seconds = NEW_BOX_ATTENDED_TTL_SECONDS;
    if (new_box_prepare(args, plan, e) < 0)
        return -1;
    json_object_update_new(
        plan->request, json_pack("{s:b,s:b,s:b}", "ephemeral", 1, "as_built", 1, "files_only", 1));
    return 0;
}

int step_boxes_prepare(const struct args *args, struct step_boxes *out, struct err *e)
{
    AUTO_FREE struct given_option *kept = mem_resize(NULL, args->option_count + 1, sizeof *kept);
    struct args fewer = {.command = args->command, .options = kept};
    for (size_t i = 0; i < args->option_count; i++)
        if (args->options[i].id != OPT_ALLOW && args->options[i].id != OPT_SECRET)
            kept[fewer.option_count++] = args->options[i];
    out->offline.quiet = true;
    return prepare(args, &out->online, e) < 0 ? -1 : prepare(&fewer, &out->offline, e);
}

void step_boxes_free(struct step_boxes *boxes)
{
    new_box_free(&boxes->online);
    new_box_free(&boxes->offline);
}

static json_t *create(struct new_box *plan, bool root, struct step_box *box, struct err *e)
{
    json_object_set_new(plan->request, "root", json_boolean(root));
    box->has_root = root;
    return new_box_create(&box->holder, plan, e);
}

int step_box_open(struct step_boxes *boxes, const json_t *image, bool online, struct step_box *out,
                  struct err *e)
{
    struct new_box *plan = online ? &boxes->online : &boxes->offline;
    bool *lacks_root = &boxes->lacks_root[!image || field_is_true(image, "on_host")];
    json_object_set_new(plan->request, "image", json_string(json_text_at(image, "id", "host")));
    AUTO_JSON json_t *box = create(plan, !*lacks_root, out, e);
    if (!box && !*lacks_root && e->kind == &ERR_UNSUPPORTED && geteuid() != 0) {
        const struct err why = *e;
        box = create(plan, false, out, e);
        *lacks_root = box;
        if (box)
            print_note("warning: steps run as one ordinary user, whatever USER and --chown say: "
                       "%s. %s",
                       why.cause, why.remedy);
    }
    struct process_ref checked;
    if (!box || process_ref_set(&checked, field_text(box, "id"), 0, e) < 0)
        return -1;
    snprintf(out->id, sizeof out->id, "%s", checked.box);
    plan->quiet = true; /* each step would repeat the same warnings */
    return 0;
}

void step_box_close(struct step_box *box)
{
    conn_close(&box->conn);
    if (*box->id)
        api_box_do(&box->conn, API_DELETE, box->id, "", &(struct err){0});
    conn_close(&box->conn);
    conn_close(&box->holder);
}

static int start(struct step_box *box, json_t *command, const char *user, struct process_ref *out,
                 struct err *e)
{
    AUTO_JSON json_t *taken = command;
    json_object_set_new(command, "lossless", json_true());
    if (box->has_root)
        json_object_set_new(command, "user", json_string(*user ? user : "0:0"));
    AUTO_BUF struct buf url = api_box_url(box->id, "/processes");
    AUTO_JSON json_t *process = api_call(&box->conn, API_POST_ONCE, &url, taken, e);
    return process ? process_ref_set(out, box->id, json_integer_at(process, "id"), e) : -1;
}

static json_t *await(struct step_box *box, const struct process_ref *process, output_sink *sink,
                     void *context, struct err *e)
{
    const struct output_request request = {
        .process = *process, .follow = true, .sink = sink, .context = context};
    return output_read(&box->conn, &request, e);
}

/* Stdout is for the image's name alone. */
static int show(void *context, bool is_stderr, struct slice bytes, struct err *e)
{
    (void)is_stderr;
    struct buf *tail = context;
    if (!tail)
        return terminal_write(STDERR_FILENO, bytes, e);
    buf_append(tail, bytes.ptr, bytes.len);
    buf_consume(tail, tail->len - min_u64(tail->len, QUIET_TAIL));
    return 0;
}

int step_box_run(struct step_box *box, json_t *command, const char *user, bool quiet, struct err *e)
{
    struct process_ref process;
    AUTO_BUF struct buf tail = {.max = SIZE_MAX / 2};
    if (start(box, command, user, &process, e) < 0)
        return -1;
    AUTO_JSON json_t *result = await(box, &process, show, quiet ? &tail : NULL, e);
    if (!result)
        return -1;
    bool failed = !field_is(result, "reason", "exited") || json_integer_at(result, "exit_code");
    if (failed && tail.len && show(NULL, true, buf_slice(&tail), e) < 0)
        return -1;
    int status = result_report(result, false, NULL);
    if (!failed)
        return 0;
    err_set(e, &ERR_INVALID, "the step failed with status %d", status);
    if (json_array_size(json_object_get(result, "denied")))
        return err_remedy(e, "If it needs what was denied, build again with that --allow.");
    return err_remedy(e, "%s",
                      box->has_root ? "Correct it and build again; earlier steps are cached."
                                    : ROOT_REMEDY);
}

int copy_step_start(struct step_box *box, json_t *words, struct copy_step *out, struct err *e)
{
    *out = (struct copy_step){.box = box, .unsent.max = PIECE, .errors.max = KIB(8)};
    json_array_insert_new(words, 0, json_string(COPY_STEP_OPTION));
    json_array_insert_new(words, 0, json_string(COPY_STEP_PROGRAM));
    json_t *command = json_pack("{s:o,s:s,s:b}", "argv", words, "cwd", "/", "stdin", 1);
    return start(box, command, "", &out->process, e);
}

static int take_output(void *context, bool is_stderr, struct slice bytes, struct err *e)
{
    struct copy_step *step = context;
    if (is_stderr)
        buf_append(&step->errors, bytes.ptr, bytes.len);
    return is_stderr || !step->sink ? 0 : step->sink(step->context, false, bytes, e);
}

static int await_copy(struct copy_step *step, struct err *e)
{
    AUTO_JSON json_t *result = await(step->box, &step->process, take_output, step, e);
    if (!result)
        return -1;
    if (field_is(result, "reason", "exited") && !json_integer_at(result, "exit_code"))
        return 0;
    if (msg_get_err(buf_slice(&step->errors), e) == 0)
        return err_set(e, &ERR_GUEST, "copying failed: %.200s",
                       json_text_at(result, "message", buf_str(&step->errors)));
    if (e->kind == &ERR_DENIED && !step->box->has_root && !step->sink)
        err_remedy(e, "%s", ROOT_REMEDY);
    return -1;
}

static int flush(struct copy_step *step, bool last, struct err *e)
{
    AUTO_BUF struct buf url = api_process_url(&step->process, "/stdin");
    api_query_number(&url, "offset", step->sent);
    api_query(&url, "close", last ? "true" : NULL);
    const struct request request = {.method = "POST",
                                    .url = &url,
                                    .content_type = "application/octet-stream",
                                    .body = buf_slice(&step->unsent)};
    struct conn *conn = &step->box->conn;
    for (struct retry retry = {0};;) {
        AUTO_JSON json_t *answer =
            conn_request(conn, &request, e) < 0 ? NULL : conn_read_json(conn, e);
        if (answer)
            break;
        /* It has ended, and knows why. */
        if (e->kind == &ERR_CONFLICT && last)
            break;
        if (e->kind == &ERR_CONFLICT)
            return await_copy(step, e) < 0 ? -1 : err_set(e, &ERR_GUEST, "copying ended early");
        if (!retry_allows(&retry, e))
            return -1;
    }
    step->sent += step->unsent.len;
    buf_consume(&step->unsent, step->unsent.len);
    return 0;
}

int copy_step_write(struct copy_step *step, struct slice bytes, struct err *e)
{
    for (struct slice part; bytes.len;) {
        if (step->unsent.len == PIECE && flush(step, false, e) < 0)
            return -1;
        slice_take(&bytes, min_u64(bytes.len, PIECE - step->unsent.len), &part);
        buf_append(&step->unsent, part.ptr, part.len);
    }
    return 0;
}

int copy_step_finish(struct copy_step *step, struct err *e)
{
    return step->unsent.len && flush(step, true, e) < 0 ? -1 : await_copy(step, e);
}

void copy_step_free(struct copy_step *step)
{
    buf_free(&step->unsent);
    buf_free(&step->errors);
}
