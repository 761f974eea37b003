#include "daemon/core/timeline/replay.h"

#include "base/mem.h"
#include "daemon/core/result.h"
#include "daemon/store/store.h"

static const struct {
    const char *type, *words;
} UNREPEATABLE[] = {
    {"network.connected", "its use of the network: the door is shut"},
    {"tool.called", "its calls of tools: the door is shut"},
    {"drive.*", "its use of the drive: the door is shut"},
    {"code.started", "cells of the code interpreter"},
    {"browser.action", "actions in its browser"},
    {"desktop.action", "actions on its desktop"},
    {"port.visited", "visits to its ports"},
    {"box.rolled_back", "a rollback"},
    {"box.restarted", "a restart"},
    {"replay.gap", "steps that could not be sealed, which its replay.gap events list"},
};

static const json_t *mount_at(const struct box *box, const json_t *target)
{
    const json_t *mounts = json_object_get(box->settings, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++)
        if (json_equal(json_object_get(json_array_get(mounts, i), "target"), target))
            return json_array_get(mounts, i);
    return NULL;
}

json_t *replay_omissions(const struct box *original, const struct box *box)
{
    json_t *words = json_array();
    const json_t *mounts = json_object_get(original->settings, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (!mount_at(box, json_object_get(mount, "target")))
            json_array_append_new(
                words,
                json_sprintf("what was mounted at %s: give --in, --mount or --toolchain again",
                             json_text_at(mount, "target", "a path")));
    }
    if (json_object_size(original->door.own_env) > json_object_size(box->door.own_env))
        json_array_append_new(words, json_string("the box's environment"));
    if (json_object_size(original->door.grants.sources))
        json_array_append_new(words, json_string("its secrets, and their placeholders"));
    for (size_t i = 0; i < ARRAY_LEN(UNREPEATABLE); i++) {
        struct event_filter filter = {.box = original->id, .type = UNREPEATABLE[i].type};
        AUTO_JSON json_t *found = store_next_events(&filter, 1);
        if (json_array_size(found))
            json_array_append_new(words, json_string(UNREPEATABLE[i].words));
    }
    return words;
}

bool replay_can_compare(const struct process *original)
{
    return original && original->result && !result_is_box_end(original->result);
}

static void add(json_t *differences, const char *what, json_t *was, json_t *now)
{
    json_array_append_new(differences,
                          json_pack("{s:s,s:O?,s:O?}", "what", what, "was", was, "now", now));
}

static void compare_member(json_t *differences, const char *key, const json_t *was,
                           const json_t *now)
{
    json_t *before = json_object_get(was, key), *after = json_object_get(now, key);
    if (before != after && !json_equal(before, after))
        add(differences, key, before, after);
}

json_t *replay_differences(const struct process *was, const struct process *now)
{
    json_t *differences = json_array();
    compare_member(differences, "exit_code", was->result, now->result);
    compare_member(differences, "reason", was->result, now->result);
    static const char *const lanes[] = {"stdout", "stderr"}, *const sums[] = {"stdout_sum",
                                                                              "stderr_sum"};
    for (size_t i = 0; i < ARRAY_LEN(lanes); i++) {
        AUTO_JSON json_t *before = json_integer((json_int_t)was->output_end[i]);
        AUTO_JSON json_t *after = json_integer((json_int_t)now->output_end[i]);
        if (!json_equal(before, after) ||
            json_integer_at(was->footprint, sums[i]) != json_integer_at(now->footprint, sums[i]))
            add(differences, lanes[i], before, after);
    }
    compare_member(differences, "files", was->footprint, now->footprint);
    return differences;
}
