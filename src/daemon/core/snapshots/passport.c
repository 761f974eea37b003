#include "daemon/core/snapshots/passport.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/command.h"
#include "daemon/core/fields.h"
#include "daemon/core/snapshots/snapshots.h"
#include "daemon/tier/tier.h"

#define NO_SOURCE "(imported)"

enum { LONGEST_NAME = 1024, MOST_CPUS = 1024, MOST_PROCESSES = 1 << 30 };
static const uint64_t MOST = (uint64_t)1 << 50;

json_t *passport_make(const json_t *snapshot)
{
    static const char *const keys[] = {"base",   "isolation", "emulated",     "root",
                                       "limits", "main",      "last_process", "commands"};
    json_t *targets = json_array(), *passport = json_pack("{s:o}", "inputs", targets);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_set(passport, keys[i], json_object_get(snapshot, keys[i]));
    size_t i;
    const json_t *input;
    json_array_foreach (json_object_get(snapshot, "inputs"), i, input)
        json_array_append(targets, json_object_get(input, "target"));
    return passport;
}

static struct fields any_of(const json_t *object, struct err *e)
{
    return (struct fields){.object = object, .prefix = "", .e = e};
}

static void take_flag(struct fields *f, const char *key, json_t *out)
{
    bool flag = false;
    fields_bool(f, key, &flag);
    json_object_set_new(out, key, json_boolean(flag));
}

static uint64_t take_number(struct fields *f, const char *key, uint64_t least, uint64_t most,
                            json_t *out)
{
    uint64_t number = 0;
    if (!fields_get(f, key))
        fields_refuse(f, key, "given");
    fields_uint(f, key, least, most, &number);
    json_object_set_new(out, key, json_integer((json_int_t)number));
    return number;
}

static int take_limits(const json_t *limits, json_t *snapshot, struct err *e)
{
    struct fields f = any_of(limits, e);
    json_t *cpus = json_object_get(limits, "cpus"), *out = json_pack("{s:O*}", "cpus", cpus);
    json_object_set_new(snapshot, "limits", out);
    if (json_number_value(cpus) <= 0 || json_number_value(cpus) > MOST_CPUS)
        fields_refuse(&f, "cpus", "a number of CPUs");
    take_number(&f, "memory", 1, MOST, out);
    take_number(&f, "disk", 1, MOST, out);
    take_number(&f, "pids", 1, MOST, out);
    take_flag(&f, "disk_in_memory", out);
    return fields_finish(&f);
}

static int take_commands(const json_t *commands, uint64_t last, json_t *snapshot, struct err *e)
{
    json_t *all = json_array();
    json_object_set_new(snapshot, "commands", all);
    uint64_t previous = 0;
    for (size_t i = 0; i < json_array_size(commands); i++) {
        struct fields f = any_of(json_array_get(commands, i), e);
        const json_t *summary = fields_get(&f, "command");
        json_t *out = json_pack("{s:O*}", "command", summary);
        json_array_append_new(all, out);
        if (!json_is_string(summary) || json_string_length(summary) > COMMAND_MAX_SUMMARY)
            fields_refuse(&f, "command", "a short text");
        const char *tag = NULL;
        fields_string(&f, "tag", COMMAND_MAX_TAG, &tag);
        if (tag)
            json_object_set_new(out, "tag", json_string(tag));
        previous = take_number(&f, "id", previous + 1, last, out);
        take_flag(&f, "tty", out);
        take_flag(&f, "stdin", out);
        take_number(&f, "elapsed", 0, (uint64_t)clock_wall_ms(), out);
        take_number(&f, "timeout", 0, MOST, out);
        if (fields_finish(&f) < 0)
            return -1;
    }
    return 0;
}

static int take_inputs(const json_t *targets, json_t *snapshot, struct err *e)
{
    json_t *all = json_array();
    json_object_set_new(snapshot, "inputs", all);
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *given = json_array_get(targets, i);
        char target[GRANT_TARGET_SIZE];
        if (!slice_to_str(json_slice(given), target, sizeof target) || *target != '/')
            return err_set(e, &ERR_INVALID, "an input must be a path in the box");
        json_array_append_new(all, json_pack("{s:s,s:s,s:b,s:b}", "source", NO_SOURCE, "target",
                                             target, "live", false, "writable", false));
    }
    return 0;
}

static int take_all(const json_t *passport, json_t *snapshot, struct err *e)
{
    struct fields f = any_of(passport, e);
    const char *base = NULL, *isolation = "";
    fields_string(&f, "base", LONGEST_NAME, &base);
    fields_string(&f, "isolation", LONGEST_NAME, &isolation);
    const struct tier *tier = tier_find(&BACKEND_LOCAL, isolation, &(struct err){0});
    if (!tier || !tier->keeps_processes)
        fields_refuse(&f, "isolation", "a tier that keeps processes");
    take_flag(&f, "emulated", snapshot);
    take_flag(&f, "root", snapshot);
    take_flag(&f, "main", snapshot);
    uint64_t last = take_number(&f, "last_process", 0, MOST_PROCESSES, snapshot);
    const json_t *limits = fields_object(&f, "limits");
    const json_t *commands = fields_array(&f, "commands", SNAPSHOT_MAX_COMMANDS);
    const json_t *inputs = fields_array(&f, "inputs", LAUNCHER_MAX_GRANTS);
    if (fields_finish(&f) < 0 || take_limits(limits, snapshot, e) < 0 ||
        take_commands(commands, last, snapshot, e) < 0 || take_inputs(inputs, snapshot, e) < 0)
        return -1;
    return json_object_update_new(snapshot, json_pack("{s:s*,s:s,s:b}", "base", base, "isolation",
                                                      isolation, "processes", true));
}

int passport_read(const json_t *passport, json_t *snapshot, struct err *e)
{
    struct err why = {0};
    if (take_all(passport, snapshot, &why) == 0)
        return 0;
    err_set(e, &ERR_BAD_IMAGE, "the archive's record of its processes is unsound: %s", why.cause);
    return err_remedy(e, "Export it again, or add --files-only to import its files alone.");
}
