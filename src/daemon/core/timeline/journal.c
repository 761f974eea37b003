#include "daemon/core/timeline/journal.h"

#include "base/clock.h"
#include "base/mem.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/events.h"
#include "daemon/store/sealed.h"

#include <inttypes.h>

static const uint64_t MAX_BYTES = MIB(16), MAX_REQUEST = KIB(512);

/* A step's name ends in NUMBER-BYTES, the size of the journal with it, so the last one tells how
 * much room is left. */
struct extent {
    uint64_t steps, bytes;
};

static char *prefix_of(const struct box *box)
{
    return mem_format(STORE_JOURNAL "%s/", box->id);
}

static struct extent extent_of(const struct box *box)
{
    AUTO_FREE char *last = store_last_step(box->id);
    struct slice bytes = slice_str(last ? last : ""), steps;
    struct extent extent = {0};
    if (slice_split(&bytes, '-', &steps) && slice_to_u64(steps, &extent.steps))
        slice_to_u64(bytes, &extent.bytes);
    return extent;
}

bool journal_is_kept(const struct box *box)
{
    return !box_has_setting(box, "ephemeral") && !box->forgotten &&
           !json_is_false(json_object_get(json_object_get(box->settings, "record"), "replay"));
}

/* Takes the step. */
static void append(const struct box *box, const char *kind, json_t *members)
{
    AUTO_JSON json_t *step = members;
    struct extent extent = extent_of(box);
    if (extent.steps > JOURNAL_MAX_STEPS)
        return;
    extent.bytes += json_dumpb(step, NULL, 0, JSON_COMPACT);
    if (++extent.steps > JOURNAL_MAX_STEPS || extent.bytes > MAX_BYTES) {
        extent.steps = JOURNAL_MAX_STEPS + 1;
        kind = "full";
        json_object_clear(step);
    }
    json_t *running = json_array();
    const struct process *p;
    LIST_FOREACH (p, &box->processes, link)
        json_array_append_new(running, json_integer(p->id));
    json_object_update_new(step, json_pack("{s:s,s:I,s:o}", "kind", kind, "at",
                                           (json_int_t)clock_wall_ms(), "running", running));
    AUTO_FREE char *prefix = prefix_of(box);
    AUTO_FREE char *name =
        mem_format("%s%06" PRIu64 "-%" PRIu64, prefix, extent.steps, extent.bytes);
    struct err e;
    if (vault_put(name, step, &e) < 0)
        events_add(box, "replay.gap", SOURCE_HOST,
                   json_pack("{s:s,s:s}", "step", kind, "error", e.kind->code));
}

void journal_begin(const struct box *box, const struct box_request *request)
{
    json_t *env = json_object_get(request->kept, "env");
    json_t *snapshot = json_object_get(request->snapshot, "id");
    if (journal_is_kept(box) && (env || request->spec.origin == ORIGIN_SNAPSHOT))
        append(box, "start",
               json_pack("{s:O*,s:O*,s:b}", "env", env, "snapshot",
                         request->spec.origin == ORIGIN_SNAPSHOT ? snapshot : NULL, "files_only",
                         request->files_only));
}

void journal_command(const struct process *p, const json_t *request)
{
    if (!request || !journal_is_kept(p->box))
        return;
    json_t *step = json_pack("{s:I}", "process", (json_int_t)p->id);
    if (json_dumpb(request, NULL, 0, JSON_COMPACT) <= MAX_REQUEST)
        json_object_set(step, "request", (json_t *)request);
    else
        json_object_set_new(
            step, "lost",
            json_sprintf("process %u, whose request with its stdin was over 512 KiB", p->id));
    append(p->box, "command", step);
}

void journal_signal(const struct process *p, int number, bool tree)
{
    if (journal_is_kept(p->box))
        append(p->box, "signal",
               json_pack("{s:I,s:i,s:b}", "process", (json_int_t)p->id, "signal", number, "tree",
                         tree));
}

void journal_tap(const struct box *box, struct stream *s)
{
    s->sent.max = journal_is_kept(box) ? JOURNAL_MAX_CONTENT : 0;
}

/* `what` names it, in case it was too large. */
static json_t *transfer(struct slice fields, const struct stream *s, const char *what)
{
    json_t *step = json_pack("{s:o}", "fields", json_base64(fields));
    AUTO_FREE char *words = mem_format("%s, which was over 256 KiB", what);
    if (s->sent.overflowed)
        json_object_set_new(step, "lost", json_lossy(slice_str(words)));
    else
        json_object_set_new(step, "content", json_base64(buf_slice(&s->sent)));
    return step;
}

void journal_input(const struct process *p, struct slice fields, const struct stream *s)
{
    if (!journal_is_kept(p->box))
        return;
    AUTO_FREE char *what = mem_format("input of process %u", p->id);
    json_t *step = transfer(fields, s, what);
    json_object_set_new(step, "process", json_integer(p->id));
    append(p->box, "input", step);
}

void journal_file(const struct box *box, enum guest_op op, struct slice fields,
                  const struct stream *s)
{
    if (!journal_is_kept(box))
        return;
    struct slice path = msg_get(fields, GF_PATH);
    AUTO_FREE char *what = mem_format("what was sent to %.*s", (int)path.len, path.ptr);
    json_t *step = transfer(fields, s, what);
    json_object_set_new(step, "op", json_integer(op));
    append(box, "file", step);
}

json_t *journal_list(const struct box *box)
{
    AUTO_FREE char *prefix = prefix_of(box);
    AUTO_JSON json_t *entries = sealed_list(prefix, "", JOURNAL_MAX_STEPS + 1);
    json_t *names = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_array_append_new(
            names,
            json_sprintf("%s%s", prefix, json_text_at(json_array_get(entries, i), "name", "")));
    return names;
}
