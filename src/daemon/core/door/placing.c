#include "daemon/core/door/placing.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/door/vault.h"
#include "daemon/core/image_use.h"
#include "daemon/furnish/furnish.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_AT_ONCE = 8, PIDS_FOR_EACH = 16 };

static const int64_t GUEST_PATIENCE = SECONDS(20);

struct delivery {
    struct furnished_file *file;
    struct stream *stream; /* NULL while it has no file */
    bool sent_eof;
};

struct placing {
    struct furnishing furnishing;
    bool must_settle; /* before any file, which may go in a home that is not there yet */
    struct stream *settling;
    size_t begun, placed;
    struct delivery deliveries[MOST_AT_ONCE];
    int64_t patience_ends;
};

/* Chromium opens its store only once, and may be running by the time of the first rule. */
static bool calls_for_trust(const struct box *box, const struct grants *grants)
{
    return grants_have_rules(grants) || (grants->policy && box_has_setting(box, "nesting"));
}

static int plan_trust(const struct box *box, const struct grants *now, const struct grants *next,
                      struct furnishing *out, struct err *e)
{
    const char *ca = json_text_at(next->upstream, "ca", "");
    if (!calls_for_trust(box, next) ||
        (calls_for_trust(box, now) && strcmp(ca, json_text_at(now->upstream, "ca", "")) == 0))
        return 0;
    const json_t *authority = vault_authority(e);
    if (!authority)
        return -1;
    return furnish_trust(json_text_at(authority, "ca_certificate", ""), *ca ? ca : NULL, out, e);
}

struct placing *placing_plan_for(const struct box *box, const struct grants *now,
                                 struct grants *next, struct err *e)
{
    struct placing *p = mem_zalloc(sizeof *p);
    p->furnishing.only_home = box_backend(box)->has_fixed_root;
    p->must_settle = !box->created && !p->furnishing.only_home &&
                     (box->image || box_has_setting(box, "as_built"));
    p->furnishing.for_image = box->image && !json_is_true(json_object_get(box->image, "on_host"));
    p->furnishing.java_home = image_use_variable(box->image, "JAVA_HOME");
    int status = plan_trust(box, now, next, &p->furnishing, e);
    const char *preset;
    const json_t *mirror;
    json_object_foreach (next->mirrors, preset, mirror)
        status = status < 0 ? status : furnish_mirror(preset, mirror, &p->furnishing, e);
    json_decrefp(&next->mirrors);
    if (status < 0)
        placing_drop(&p);
    else
        json_object_update(next->env, p->furnishing.env);
    return p;
}

static int begin(struct delivery *d, struct furnished_file *file, struct box *box, struct err *e)
{
    AUTO_BUF struct buf fields = {.max = KIB(8)};
    msg_put_str(&fields, GF_PATH, file->path);
    msg_put_u64(&fields, GF_MODE, file->mode);
    msg_put_u64(&fields, GF_PLACING, file->placing);
    msg_put_u64(&fields, GF_OFFSET, file->offset);
    msg_put_u64(&fields, GF_IF_PRESENT, file->if_present);
    msg_put_u64(&fields, GF_IN_HOME, text_path_is_within(file->path, FURNISH_USER_HOME));
    *d = (struct delivery){
        .file = file,
        .stream = stream_open(box->channel, GUEST_PLACE, buf_slice(&fields), &box->door.task, e)};
    return d->stream ? 0 : -1;
}

/* A file that is missing only keeps one tool from working. The box's own links and mounts are
 * common enough to need no warning. */
static void note_refusal(const struct stream *stream, struct box *box)
{
    struct err e;
    if (stream_outcome(stream, &e) > 0)
        return;
    if (e.kind == &ERR_ESCAPE) {
        log_line("box %s: %s", box->id, e.cause);
        return;
    }
    AUTO_FREE char *text =
        mem_format("some tools in the box may not work with the gate: %s", e.cause);
    box_warn(box, text);
}

/* Takes one file after another, until it has to wait or none is left. */
static int deliver(struct placing *p, struct delivery *d, struct box *box, struct err *e)
{
    while (d->stream || p->begun < p->furnishing.file_count) {
        if (!d->stream && begin(d, &p->furnishing.files[p->begun++], box, e) < 0)
            return -1;
        stream_feed(d->stream, &d->file->content, &d->sent_eof);
        if (!d->stream->closed || d->stream->lost)
            return stream_outcome(d->stream, e);
        note_refusal(d->stream, box);
        stream_release(&d->stream);
        p->placed++;
    }
    return 0;
}

/* Each file takes a process in the box, and only a new box is sure to have several to spare. */
static size_t files_at_once(const struct box *box)
{
    return box->created ? 1 : min_u64(1 + box_limit(box, "pids") / PIDS_FOR_EACH, MOST_AT_ONCE);
}

static void warn(struct box *box, const char *preface, struct slice guests_text)
{
    AUTO_BUF struct buf text = {.max = KIB(4)};
    buf_printf(&text, "%s", preface);
    text_escape(&text, slice_of(guests_text.ptr, min_u64(guests_text.len, 512)));
    box_warn(box, buf_str(&text));
}

/* An image that resists only makes for a poorer box. */
static int settle(struct placing *p, struct box *box, struct err *e)
{
    if (!p->settling) {
        AUTO_BUF struct buf fields = {.max = 64};
        msg_put_str(&fields, GF_PATH, "/");
        msg_put_u64(&fields, GF_AS_BUILT, box_has_setting(box, "as_built"));
        p->settling =
            stream_open(box->channel, GUEST_SETTLE, buf_slice(&fields), &box->door.task, e);
    }
    if (!p->settling)
        return -1;
    if (!p->settling->closed || p->settling->lost)
        return stream_outcome(p->settling, e);
    struct slice result = buf_slice(&p->settling->result);
    if (msg_has(result, GF_WARNING))
        warn(box, "", msg_get(result, GF_WARNING));
    struct err refusal;
    if (stream_outcome(p->settling, &refusal) < 0)
        warn(box, "the image could not be fully set up for its user: ", slice_str(refusal.cause));
    p->must_settle = false;
    return 0;
}

int placing_step(struct placing *p, struct box *box, struct err *e)
{
    if (!p->patience_ends)
        p->patience_ends = clock_steady_ms() + box_patience(box, GUEST_PATIENCE);
    if (p->must_settle && settle(p, box, e) < 0)
        return -1;
    for (size_t i = 0; !p->must_settle && i < files_at_once(box); i++)
        if (deliver(p, &p->deliveries[i], box, e) < 0)
            return -1;
    if (!p->must_settle && p->placed == p->furnishing.file_count)
        return 1;
    if (clock_steady_ms() < p->patience_ends)
        return 0;
    return err_set(e, &ERR_GUEST, "the guest of box %s does not answer", box->id);
}

void placing_drop(struct placing **pointer)
{
    struct placing *p = *pointer;
    *pointer = NULL;
    if (!p)
        return;
    for (size_t i = 0; i < MOST_AT_ONCE; i++)
        stream_release(&p->deliveries[i].stream);
    stream_release(&p->settling);
    furnishing_free(&p->furnishing);
    free(p);
}
