#include "daemon/core/inputs.h"

#include "base/blame.h"
#include "base/mem.h"
#include "base/units.h"
#include "daemon/core/fields.h"
#include "daemon/core/projects/baselines.h"
#include "daemon/core/projects/scan.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define INPUTS_DIR "/in/"

struct input_copy {
    bool has_directory;
    size_t done;
    struct scan scan;
};

static bool is_place_for_input(struct slice target)
{
    return slice_skip(&target, INPUTS_DIR) && target.len && target.len <= NAME_MAX &&
           !memchr(target.ptr, '/', target.len) && !memchr(target.ptr, '\0', target.len) &&
           !slice_equals(target, ".") && !slice_equals(target, "..");
}

int input_read_request(const json_t *given, const char *principal, struct box_request *request,
                       json_t *described, struct err *e)
{
    struct fields f = fields_of(given, "mounts[].", "upload target source file_mode", e);
    const char *upload = "", *source = "";
    uint64_t mode = 0;
    AUTO_BUF struct buf target = {.max = MIB(2)};
    fields_string(&f, "upload", 64, &upload);
    fields_string(&f, "source", 4096, &source);
    fields_bytes(&f, "target", fields_get(&f, "target"), &target);
    fields_uint(&f, "file_mode", 0, 0777, &mode);
    if (!is_place_for_input(buf_slice(&target)))
        fields_refuse(&f, "target", INPUTS_DIR "NAME, for an upload");
    if (fields_finish(&f) < 0 || baseline_claim_tree(upload, principal, e) < 0)
        return -1;
    AUTO_JSON json_t *place = json_exact(buf_slice(&target));
    for (size_t i = 0; i < json_array_size(described); i++)
        if (json_equal(place, json_object_get(json_array_get(described, i), "target")))
            return err_set(e, &ERR_INVALID, "two inputs would be at %s", buf_str(&target));
    if (!request->inputs)
        request->inputs = json_array();
    json_array_append(request->inputs, (json_t *)given);
    return json_array_append_new(described,
                                 json_pack("{s:s,s:O,s:b,s:b}", "source", source, "target", place,
                                           "live", false, "writable", false));
}

static void read_target(const json_t *input, struct buf *out)
{
    struct fields f = {.object = input, .prefix = "", .e = &(struct err){0}};
    fields_bytes(&f, "target", fields_get(&f, "target"), out);
}

static int begin(struct input_copy *copy, struct box *box, const json_t *input, struct err *e)
{
    AUTO_BUF struct buf fields = {.max = KIB(1)}, target = {.max = KIB(1)};
    const json_t *mode = json_object_get(input, "file_mode");
    enum guest_op op = !copy->has_directory    ? GUEST_PLACE
                       : json_is_integer(mode) ? GUEST_WRITE
                                               : GUEST_UNPACK;
    if (op == GUEST_PLACE) {
        /* The box's user may have no right to make it. */
        msg_put_str(&fields, GF_PATH, INPUTS_DIR);
        msg_put_u64(&fields, GF_MODE, 0777);
    } else {
        read_target(input, &target);
        msg_put(&fields, GF_PATH, buf_slice(&target));
        copy->scan.fd = baseline_take_tree(json_text_at(input, "upload", ""), e);
        if (copy->scan.fd < 0)
            return -1;
    }
    if (op == GUEST_WRITE)
        msg_put_u64(&fields, GF_MODE, (uint64_t)json_integer_value(mode));
    copy->scan.stream = stream_open(box->channel, op, buf_slice(&fields), &box->task, e);
    if (copy->scan.stream && op == GUEST_PLACE)
        stream_send_eof(copy->scan.stream);
    return copy->scan.stream ? 0 : -1;
}

static int explain(const struct box *box, const json_t *input, struct err *e)
{
    AUTO_BUF struct buf target = {.max = KIB(1)};
    read_target(input, &target);
    err_blame(e, "%s could not be copied into the box", buf_str(&target));
    if (e->kind != &ERR_DISK_FULL)
        return -1;
    return err_remedy(e, "Give a larger --disk than %s, or smaller inputs.",
                      units_size(box_limit(box, "disk")).text);
}

int inputs_step(struct box *box, struct err *e)
{
    struct box_request *request = box->request;
    if (!request->inputs)
        return 1;
    if (!request->copy) {
        request->copy = mem_zalloc(sizeof *request->copy);
        *request->copy = (struct input_copy){request->backend->has_fixed_root, .scan = SCAN_INIT};
    }
    struct input_copy *copy = request->copy;
    for (const json_t *input; (input = json_array_get(request->inputs, copy->done));) {
        if ((!copy->scan.stream && begin(copy, box, input, e) < 0) || scan_feed(&copy->scan, e) < 0)
            return -1;
        int outcome = stream_outcome(copy->scan.stream, e);
        if (outcome <= 0)
            return outcome < 0 ? explain(box, input, e) : 0;
        scan_close(&copy->scan);
        copy->done += copy->has_directory;
        copy->has_directory = true;
    }
    return 1;
}

void inputs_drop(struct input_copy **copy)
{
    if (*copy)
        scan_close(&(*copy)->scan);
    free(*copy);
    *copy = NULL;
}
