#include "daemon/api/native/native.h"

#include "base/mem.h"
#include "base/units.h"
#include "daemon/api/native/vetting.h"
#include "daemon/api/native/waiting.h"
#include "daemon/core/fields.h"

#include <inttypes.h>
#include <signal.h>

static void listen_to_process(struct exchange *x)
{
    bell_listen(&x->process->changed, &x->listener, &x->peer->task);
}

int api_start_process(struct exchange *x, struct err *e)
{
    int vetted = api_vet_command(x, e);
    if (vetted <= 0)
        return vetted;
    if (api_box_is_restarting(x))
        return HANDLER_WAIT;
    if (exchange_begins(x)) {
        if (command_parse(x->json, "", &x->command, e) < 0 || box_check_running(x->box, e) < 0)
            return -1;
        if (x->command.has_input) {
            err_set(e, &ERR_INVALID, "stdin must be true or false for a process");
            return err_remedy(e,
                              "Set it to true, and post the input to the process's stdin route.");
        }
        x->command.trace = traceparent_read(exchange_header(x, "traceparent"));
        x->process = process_start(x->box, &x->command, e);
        if (!x->process)
            return -1;
        listen_to_process(x);
    }
    int outcome = process_start_outcome(x->process, e);
    return outcome <= 0 ? outcome : exchange_reply(x, 201, process_describe(x->process));
}

int api_list_processes(struct exchange *x, struct err *e)
{
    bool all = false;
    uint64_t limit, after = 0;
    if (exchange_flag(x, "all", &all, e) < 0 || exchange_page_size(x, &limit, e) < 0 ||
        exchange_number(x, "after", 0, UINT32_MAX, &after, e) < 0)
        return -1;
    for (json_t *items = json_array();;) {
        AUTO_PROCESS struct process *p = process_next(x->box, after, all);
        if (!p || json_array_size(items) == limit) {
            AUTO_FREE char *next = p ? mem_format("%" PRIu64, after) : NULL;
            return exchange_reply_page(x, items, next);
        }
        json_array_append_new(items, process_describe(p));
        after = p->id;
    }
}

int api_show_process(struct exchange *x, struct err *e)
{
    bool wait = false;
    if (exchange_flag(x, "wait", &wait, e) < 0 || process_start_outcome(x->process, e) < 0)
        return -1;
    listen_to_process(x);
    return wait && !x->process->result ? HANDLER_WAIT
                                       : exchange_reply(x, 200, process_describe(x->process));
}

static int await_call(struct exchange *x, struct err *e)
{
    int outcome = x->stream ? stream_outcome(x->stream, e) : -1;
    return outcome <= 0 ? outcome : exchange_reply(x, 204, NULL);
}

int api_kill_process(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        if (box_check_running(x->box, e) < 0)
            return -1;
        listen_to_process(x);
        x->stream = process_signal(x->process, SIGKILL, true, &x->peer->task, e);
    }
    /* So that whoever looks next sees it as ended. */
    if (x->stream && stream_outcome(x->stream, e) > 0 && !x->process->result)
        return process_start_outcome(x->process, e) < 0 ? -1 : HANDLER_WAIT;
    /* Killing the main process may take the box with it. */
    if (x->stream && x->stream->lost)
        return exchange_reply(x, 204, NULL);
    return await_call(x, e);
}

static int read_signal(const json_t *body, int *number, bool *tree, struct err *e)
{
    struct fields f = fields_of(body, "", "signal tree", e);
    fields_bool(&f, "tree", tree);
    const char *name = NULL;
    uint64_t given = 0;
    if (json_is_string(fields_get(&f, "signal")))
        fields_string(&f, "signal", 32, &name);
    else
        fields_uint(&f, "signal", 1, NSIG - 1, &given);
    if (!name && !given)
        fields_refuse(&f, "signal", "given");
    *number = (int)given;
    return fields_finish(&f) < 0 ? -1 : name ? units_parse_signal("signal", name, number, e) : 0;
}

int api_signal_process(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        int number;
        bool tree = false;
        if (read_signal(x->json, &number, &tree, e) < 0 || box_check_running(x->box, e) < 0)
            return -1;
        x->stream = process_signal(x->process, number, tree, &x->peer->task, e);
    }
    return await_call(x, e);
}

int api_resize_terminal(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        AUTO_BUF struct buf size = {.max = 64};
        if (command_put_terminal(x->json, "", &size, e) < 0 || box_check_running(x->box, e) < 0)
            return -1;
        x->stream = process_call(x->process, GUEST_RESIZE, buf_slice(&size), &x->peer->task, e);
    }
    return await_call(x, e);
}
