/* The tools that run a command or a cell of code. */
#include "daemon/api/mcp/tools.h"

#include "base/mem.h"
#include "base/random.h"
#include "base/text.h"
#include "daemon/store/store.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_STDOUT = 16 * 1024, MOST_STDERR = 8 * 1024, MOST_OF_A_RESULT = 4 * 1024 };
enum { MOST_RESULTS_BYTES = 8 * 1024, MOST_DENIALS = 5, DENIALS_READ = 100 };

#define SAVED_IN "/tmp/hutch-output"
#define TIMEOUT_ARGUMENT                                                                           \
    {                                                                                              \
        "timeout", ARG_NUMBER, "Seconds until it is stopped.", .most = 3600, .usual = 120          \
    }

static struct slice text_at(const json_t *object, const char *key)
{
    return json_slice(json_object_get(object, key));
}

/* What is cut is gathered in use->data, to be saved. */
static void quote(struct use *use, struct slice text, size_t most, uint64_t missing)
{
    if (!answer_quote(&use->answer, text, most, missing))
        return;
    use->data.max = MIB(16);
    buf_append(&use->data, text.ptr, text.len);
}

static void quote_streams(struct use *use, const json_t *result)
{
    struct slice out = text_at(result, "stdout"), err = text_at(result, "stderr");
    uint64_t dropped = (uint64_t)json_integer_at(result, "dropped_bytes");
    /* Only a full stream has lost bytes. If both are, there is only their sum. */
    bool out_is_full = out.len >= 2 * (size_t)CAPTURE_HALF;
    bool err_is_full = err.len >= 2 * (size_t)CAPTURE_HALF;
    quote(use, out, MOST_STDOUT, err_is_full ? 0 : dropped);
    if (err.len)
        answer_say(&use->answer, "[stderr]");
    quote(use, err, MOST_STDERR, out_is_full ? 0 : dropped);
    if (dropped && out_is_full && err_is_full)
        answer_say(&use->answer, "[%" PRIu64 " more bytes cut from the two streams]", dropped);
}

void use_explain_denials(struct use *use, const json_t *denials)
{
    AUTO_JSON json_t *told = json_object();
    for (size_t i = 0; i < json_array_size(denials); i++) {
        const json_t *denial = json_array_get(denials, i);
        const char *message = json_text_at(denial, "message", "");
        struct slice rule = text_at(denial, "grant");
        if (json_object_get(told, message))
            continue;
        if (json_object_size(told) == MOST_DENIALS) {
            answer_say(&use->answer, "[network] More was denied than is shown here.");
            return;
        }
        json_object_set_new(told, message, json_true());
        if (slice_skip(&rule, "--allow "))
            answer_say(&use->answer,
                       "[network] %s You cannot change that, but the user can, on their own "
                       "machine: `hutch allow %s %s`, or `--allow %s` for `hutch mcp`.",
                       message, use->box->id, (const char *)rule.ptr, (const char *)rule.ptr);
        else
            answer_say(&use->answer, "[network] %s", message);
    }
}

static int tell_where_saved(struct use *use, struct err *e)
{
    (void)e;
    bool is_whole = !json_integer_at(use->kept, "dropped_bytes") && !use->data.overflowed;
    if (use->has_failed)
        answer_say(&use->answer, "[To see what was cut, send the output to a file and read that.]");
    else
        answer_say(&use->answer,
                   is_whole ? "[What was cut is in %s: use `read` or grep.]"
                            : "[More of it is in %s. To keep it all, send the output to a file.]",
                   json_text_at(use->kept, "saved_as", ""));
    return 0;
}

/* use->kept is the result. */
static int save_what_was_cut(struct use *use)
{
    if (!use->data.max)
        return 0;
    char name[9];
    random_hex(name, sizeof name);
    json_object_set_new(use->kept, "saved_as", json_sprintf(SAVED_IN "/%s.txt", name));
    use_write(use, json_text_at(use->kept, "saved_as", ""), buf_slice(&use->data),
              tell_where_saved);
    use->may_fail = true;
    return 0;
}

static int report_command(struct use *use, struct err *e)
{
    (void)e;
    const json_t *result = use->kept = json_incref(use->reply);
    const char *reason = json_text_at(result, "reason", "");
    int64_t exit_code = json_integer_at(result, "exit_code");
    quote_streams(use, result);
    use_explain_denials(use, json_object_get(result, "denied"));
    if (strcmp(reason, REASON_TIMEOUT) == 0)
        answer_say(&use->answer,
                   "[timeout: killed after %" PRId64 " s. Give it a longer `timeout`, or start it "
                   "in the background: COMMAND >/tmp/log 2>&1 &]",
                   json_integer_at(use->arguments, "timeout"));
    else if (strcmp(reason, REASON_EXITED) != 0)
        answer_say(&use->answer, "[%s]", json_text_at(result, "message", reason));
    if (exit_code || !use->answer.text.len)
        answer_say(&use->answer, "[exit code %" PRId64 "]", exit_code);
    use->answer.is_error = exit_code != 0;
    return save_what_was_cut(use);
}

static int start_command(struct use *use, struct err *e)
{
    (void)e;
    json_t *body =
        json_pack("{s:O,s:O*,s:O}", "command", json_object_get(use->arguments, "command"), "cwd",
                  json_object_get(use->arguments, "cwd"), "timeout",
                  json_object_get(use->arguments, "timeout"));
    return use_call(use, (struct call_request){"POST", BOX_PATH "/exec", .body = body},
                    report_command);
}

const struct tool TOOL_RUN = {
    "run",
    "Run a command",
    "Run a shell command in the box, and get its output and exit code. Each call has a new bash, "
    "with no terminal and no input: files stay, but the directory and variables do not. Of long "
    "output you get the start and the end, and a file with the rest. To leave a server running, "
    "use `COMMAND >/tmp/log 2>&1 &`.",
    (const struct argument[]){
        {"command", ARG_TEXT, "Shell text, which may have several lines.", .is_required = true},
        {"cwd", ARG_WORD, "The directory to run it in.", .most = PATH_MAX - 1},
        TIMEOUT_ARGUMENT,
        BOX_ARGUMENT,
        {0},
    },
    .effect = RUNS,
    .begin = start_command,
};

/* The kernel is the box's, so what it calls an image is decoded and looked at. */
static bool show_image(struct use *use, const json_t *forms, size_t *left_out)
{
    static const char *const types[] = {"image/png", "image/jpeg", "image/gif", "image/webp"};
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        struct slice encoded = text_without_line_end(text_at(forms, types[i]));
        if (!encoded.len)
            continue;
        AUTO_BUF struct buf image = {.max = encoded.len};
        if (text_base64_decode(&image, encoded) && answer_show(&use->answer, buf_slice(&image)))
            return true;
        ++*left_out;
        break;
    }
    return false;
}

static void report_results(struct use *use, const json_t *results)
{
    AUTO_BUF struct buf texts = {.max = MIB(64)};
    size_t left_out = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *forms = json_object_get(json_array_get(results, i), "data");
        struct slice text = text_at(forms, "text/markdown");
        text = text.len ? text : text_at(forms, "text/plain");
        if (show_image(use, forms, &left_out) || !text.len)
            continue;
        buf_append(&texts, "\n", texts.len ? 1 : 0);
        buf_append(&texts, text.ptr, text.len);
    }
    if (texts.len && use->answer.text.len)
        answer_say(&use->answer, "[result]");
    quote(use, buf_slice(&texts), MOST_RESULTS_BYTES, 0);
    if (json_array_size(use->answer.images))
        answer_say(&use->answer, "[images: %zu]", json_array_size(use->answer.images));
    if (left_out)
        answer_say(&use->answer,
                   "[images left out: %zu. A call shows up to %d valid ones, of 3 MiB in all. Save "
                   "the others to files, and `read` those.]",
                   left_out, ANSWER_MAX_IMAGES);
}

static void report_exception(struct use *use, const json_t *error)
{
    struct slice traceback = text_at(error, "traceback");
    AUTO_FREE char *summary =
        mem_format("%s: %s", json_text_at(error, "name", ""), json_text_at(error, "value", ""));
    answer_say(&use->answer, "[error]");
    quote(use, traceback.len ? traceback : slice_str(summary), MOST_OF_A_RESULT, 0);
}

static int report_cell(struct use *use, struct err *e)
{
    (void)e;
    const json_t *result = use->kept, *events = json_object_get(use->reply, "items");
    const json_t *error = json_object_get(result, "error");
    const char *reason = json_text_at(result, "reason", "");
    quote_streams(use, result);
    report_results(use, json_object_get(result, "results"));
    if (json_is_object(error))
        report_exception(use, error);
    AUTO_JSON json_t *denials = json_array();
    for (size_t i = 0; i < json_array_size(events); i++)
        json_array_append(denials, json_object_get(json_array_get(events, i), "data"));
    use_explain_denials(use, denials);
    if (strcmp(reason, REASON_TIMEOUT) == 0)
        answer_say(&use->answer,
                   "[timeout: interrupted after %" PRId64 " s. Give it a longer `timeout`.]",
                   json_integer_at(use->arguments, "timeout"));
    if (json_is_true(json_object_get(result, "state_lost")))
        answer_say(&use->answer, "[The interpreter has ended, so earlier variables are gone.]");
    if (!use->answer.text.len)
        answer_say(&use->answer, "[no output]");
    use->answer.is_error = strcmp(reason, "finished") != 0;
    return save_what_was_cut(use);
}

/* A kernel outlasts its cells, so no result of a command holds their denials. */
static int look_for_denials(struct use *use, struct err *e)
{
    (void)e;
    use->kept = json_incref(use->reply);
    json_t *query = json_pack("{s:s,s:s,s:I,s:i}", "box", use->box->id, "type", "network.denied",
                              "after", (json_int_t)use->position, "limit", DENIALS_READ);
    use_call(use, (struct call_request){"GET", "/v1/events", .query = query}, report_cell);
    use->may_fail = true;
    return 0;
}

static int64_t latest_event(void)
{
    /* No box has this id, so the search ends at once, at the end. */
    struct event_filter filter = {.box = "-"};
    json_decref(store_next_events(&filter, 1));
    return filter.after;
}

static int start_cell(struct use *use, struct err *e)
{
    (void)e;
    use->position = latest_event();
    json_t *body = json_pack("{s:O,s:O*,s:O}", "code", json_object_get(use->arguments, "code"),
                             "language", json_object_get(use->arguments, "language"), "timeout",
                             json_object_get(use->arguments, "timeout"));
    return use_call(use, (struct call_request){"POST", BOX_PATH "/code", .body = body},
                    look_for_denials);
}

const struct tool TOOL_RUN_CODE = {
    "run_code",
    "Run code",
    "Run code as a cell of a notebook: variables, imports and functions stay from one call to the "
    "next. You get what it prints, the value of its last expression, and matplotlib's plots as "
    "images.",
    (const struct argument[]){
        {"code", ARG_TEXT, "The source of the cell.", .is_required = true},
        {"language", ARG_WORD, "The default is python. Each has its own variables.", .most = 64,
         .choices = (const char *const[]){"python", "javascript", "bash", NULL}},
        TIMEOUT_ARGUMENT,
        BOX_ARGUMENT,
        {0},
    },
    .effect = RUNS,
    .begin = start_cell,
};
