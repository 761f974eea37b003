#include "daemon/core/snapshots/heritage.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/process.h"
#include "daemon/core/snapshots/snapshots.h"

#include <string.h>

void heritage_note(struct box *box, json_t *snapshot)
{
    bool is_again = json_object_get(snapshot, "commands");
    if (!is_again)
        json_object_set_new(snapshot, "commands", json_array());
    json_t *commands = json_object_get(snapshot, "commands");
    uint64_t after = (uint64_t)json_integer_at(snapshot, "last_process");
    while (json_array_size(commands) < SNAPSHOT_MAX_COMMANDS) {
        AUTO_PROCESS struct process *p = process_next(box, after, is_again);
        if (!p)
            break;
        after = p->id;
        int64_t elapsed = json_integer_at(snapshot, "created_at") - p->started_at;
        json_array_append_new(
            commands, json_pack("{s:I,s:O,s:b,s:b,s:I,s:I,s:O*}", "id", (json_int_t)p->id,
                                "command", p->summary, "tty", p->tty, "stdin", p->stdin_open,
                                "elapsed", (json_int_t)(elapsed > 0 ? elapsed : 0), "timeout",
                                (json_int_t)p->timeout, "tag", p->tag));
    }
    json_object_update_new(snapshot, json_pack("{s:b,s:I}", "main", box_has_setting(box, "main"),
                                               "last_process", (json_int_t)box->last_process));
}

static const json_t *command_at(const struct box *box, size_t index)
{
    return json_array_get(json_object_get(box->request->snapshot, "commands"), index);
}

static bool is_main(const struct box *box, size_t index)
{
    return json_is_true(json_object_get(box->request->snapshot, "main")) &&
           json_integer_at(command_at(box, index), "id") == BOX_MAIN_PROCESS;
}

static bool is_own(const struct box *box)
{
    return strcmp(json_text_at(box->request->snapshot, "box", ""), box->id) == 0;
}

/* A command keeps its number, unless that means another command in this box. */
static uint32_t number_for(const struct box *box, size_t index)
{
    uint32_t old = (uint32_t)json_integer_at(command_at(box, index), "id");
    bool has_main = box_has_setting(box, "main");
    if (box->restart)
        return is_own(box) || (has_main && is_main(box, index))
                   ? old
                   : box->last_process + 1 + (uint32_t)index;
    return has_main && old == BOX_MAIN_PROCESS
               ? (uint32_t)json_integer_at(box->request->snapshot, "last_process") + 1
               : old;
}

void heritage_put_greeting(const struct box *box, struct buf *hello)
{
    msg_put_u64(hello, GF_ANEW, true);
    const json_t *command;
    for (size_t i = 0; (command = command_at(box, i)); i++) {
        AUTO_BUF struct buf keep = {.max = 128};
        msg_put_u64(&keep, GF_PROCESS, (uint64_t)json_integer_at(command, "id"));
        msg_put_u64(&keep, GF_TARGET, number_for(box, i));
        msg_put_u64(&keep, GF_DURATION, (uint64_t)json_integer_at(command, "elapsed"));
        msg_put_u64(&keep, GF_TIMEOUT, (uint64_t)json_integer_at(command, "timeout"));
        msg_put(hello, GF_KEEP, buf_slice(&keep));
    }
}

static bool find_kept(struct slice greeting, uint32_t number, struct slice *kept)
{
    while (msg_next(&greeting, GF_KEEP, kept))
        if (msg_get_u64(*kept, GF_PROCESS, 0) == number)
            return true;
    return false;
}

/* The time that the snapshot has lain unused does not count. */
static struct process *claim(struct box *box, size_t index, uint32_t number, struct slice kept)
{
    AUTO_JSON json_t *record = json_copy((json_t *)command_at(box, index));
    json_object_update_new(
        record, json_pack("{s:I,s:I,s:I,s:I}", "id", (json_int_t)number, "pid",
                          (json_int_t)(msg_get_u64(kept, GF_PID, 0) & INT32_MAX), "tree_pid",
                          (json_int_t)(msg_get_u64(kept, GF_TREE_PID, 0) & INT32_MAX), "started_at",
                          (json_int_t)(clock_wall_ms() - json_integer_at(record, "elapsed"))));
    return process_inherit(box, record);
}

void heritage_claim(struct box *box)
{
    if (!box->request->spec.with_memory)
        return;
    uint64_t last = box->restart
                        ? box->last_process
                        : (uint64_t)json_integer_at(box->request->snapshot, "last_process");
    box->main_is_due = box->main_is_due && !is_own(box);
    bool takes_main = false;
    for (size_t i = 0; command_at(box, i); i++) {
        struct slice kept;
        uint32_t number = number_for(box, i);
        if (!find_kept(channel_greeting(box->channel), number, &kept))
            continue;
        AUTO_PROCESS struct process *p = claim(box, i, number, kept);
        last = max_u64(last, number);
        if (number != BOX_MAIN_PROCESS || !is_main(box, i))
            continue;
        process_drop(&box->main);
        box->main = process_reference(p);
        takes_main = true;
    }
    box->last_process = (uint32_t)last;
    if (takes_main) {
        json_object_set_new(box->settings, "main", json_integer(BOX_MAIN_PROCESS));
        box->main_is_due = false;
    }
    box_save(box);
}
