#include "daemon/core/timeline/footprint.h"

#include "base/mem.h"
#include "daemon/core/events.h"
#include "daemon/core/timeline/timeline.h"

enum { MAX_PATHS = 16, LONGEST_PATH = 1024, ROOM_FOR_FLAG = 16 };

static json_t *read_paths(struct fields *f, const char *key)
{
    json_t *paths = (json_t *)fields_array(f, key, MAX_PATHS);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const json_t *path = json_array_get(paths, i);
        size_t len = json_string_length(path);
        if (!len || len > LONGEST_PATH || !json_plain_text(path))
            fields_refuse(f, key, "paths in the box, each of 1 to 1024 bytes");
    }
    return paths;
}

void footprint_read_request(struct fields *f, json_t *settings)
{
    const json_t *given = fields_object(f, "record");
    bool replay = timeline_settings()->replay, wanted = true;
    if ((!given && replay) || f->failed)
        return;
    struct fields own = fields_of(given, "record.", "changes reads replay", f->e);
    json_t *changes = read_paths(&own, "changes"), *reads = read_paths(&own, "reads");
    fields_bool(&own, "replay", &wanted);
    f->failed = own.failed;
    json_object_set_new(settings, "record",
                        json_pack("{s:O*,s:O*,s:o*}", "changes", changes, "reads", reads, "replay",
                                  replay && wanted ? NULL : json_false()));
}

static void put_paths(struct buf *fields, uint8_t tag, const json_t *paths)
{
    for (size_t i = 0; i < json_array_size(paths); i++)
        msg_put_str(fields, tag, json_string_value(json_array_get(paths, i)));
}

int footprint_ask(const struct box *box, struct buf *fields, struct err *e)
{
    const json_t *record = json_object_get(box->settings, "record");
    const json_t *changes = json_object_get(record, "changes");
    put_paths(fields, GF_RECORD_CHANGES, changes);
    put_paths(fields, GF_RECORD_READS, json_object_get(record, "reads"));
    fields->max += ROOM_FOR_FLAG; /* which command_parse() has left, beside the process's number */
    if (!changes)
        msg_put_u64(fields, GF_RECORD_USUAL, true);
    if (!fields->overflowed)
        return 0;
    return err_set(e, &ERR_TOO_LARGE,
                   "a command, its environment and the paths to record can be at most 256 KiB");
}

static const char *list_for(struct slice file)
{
    uint64_t change = msg_get_u64(file, GF_CHANGE, 0);
    return change == GUEST_CREATED ? "created" : change == GUEST_REMOVED ? "removed" : "modified";
}

/* Each path goes into `list` or, if that is NULL, into the one for its change. */
static json_t *read_report(struct slice report, const char *list)
{
    json_t *data = json_object();
    size_t count = 0, bytes = 0;
    bool incomplete = msg_get_u64(report, GF_INCOMPLETE, 0);
    for (struct slice rest = report, file; msg_next(&rest, GF_FILE, &file);) {
        struct slice path = msg_get(file, GF_NAME);
        bytes += path.len;
        if (++count > GUEST_REPORT_FILES || bytes > GUEST_REPORT_BYTES) {
            incomplete = true;
            break;
        }
        const char *key = list ? list : list_for(file);
        if (!json_object_get(data, key))
            json_object_set_new(data, key, json_array());
        json_array_append_new(json_object_get(data, key), json_lossy(path));
    }
    uint64_t omitted = msg_get_u64(report, GF_MORE, 0) & INT32_MAX;
    if (omitted)
        json_object_set_new(data, "omitted", json_integer((json_int_t)omitted));
    if (incomplete)
        json_object_set_new(data, "incomplete", json_true());
    return data;
}

static void tell(const struct process *p, const char *type, json_t *report)
{
    if (!json_object_size(report))
        return;
    json_t *data = json_pack("{s:I}", "process", (json_int_t)p->id);
    json_object_update(data, report);
    events_add(p->box, type, SOURCE_GUEST, data);
}

static json_int_t sum_of(struct slice exit, uint8_t tag)
{
    return (json_int_t)(msg_get_u64(exit, tag, 0) & INT64_MAX);
}

json_t *footprint_hear(const struct process *p, struct slice exit)
{
    AUTO_JSON json_t *changes = read_report(msg_get(exit, GF_CHANGED_FILES), NULL);
    AUTO_JSON json_t *reads = read_report(msg_get(exit, GF_READ_FILES), "paths");
    tell(p, "command.read", reads);
    tell(p, "command.changed", changes);
    return json_pack("{s:I,s:I,s:O*}", "stdout_sum", sum_of(exit, GF_STDOUT_SUM), "stderr_sum",
                     sum_of(exit, GF_STDERR_SUM), "files",
                     json_object_size(changes) ? changes : NULL);
}
