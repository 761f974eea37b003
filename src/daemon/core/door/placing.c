#include "daemon/core/door/placing.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "daemon/core/door/vault.h"
#include "daemon/furnish/furnish.h"

#include <stdlib.h>
#include <string.h>

static const int64_t GUEST_PATIENCE = SECONDS(20);

struct placing {
    struct furnishing furnishing;
    size_t placed;
    struct stream *stream; /* of the next file; one at a time suits any limit on processes */
    bool sent_eof;
    int64_t patience_ends;
};

static int plan_trust(const struct grants *now, const struct grants *next, struct furnishing *out,
                      struct err *e)
{
    const char *ca = json_text_at(next->upstream, "ca", "");
    if (!grants_have_rules(next) ||
        (grants_have_rules(now) && strcmp(ca, json_text_at(now->upstream, "ca", "")) == 0))
        return 0;
    const json_t *authority = vault_authority(e);
    if (!authority)
        return -1;
    return furnish_trust(json_text_at(authority, "ca_certificate", ""), *ca ? ca : NULL, out, e);
}

struct placing *placing_plan(const struct grants *now, struct grants *next, struct err *e)
{
    struct placing *p = mem_zalloc(sizeof *p);
    int status = plan_trust(now, next, &p->furnishing, e);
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

static int place(struct placing *p, struct furnished_file *file, struct box *box, struct err *e)
{
    if (!p->stream) {
        AUTO_BUF struct buf fields = {.max = KIB(8)};
        msg_put_str(&fields, GF_PATH, file->path);
        msg_put_u64(&fields, GF_MODE, file->mode);
        p->stream = stream_open(box->channel, GUEST_PLACE, buf_slice(&fields), &box->door.task, e);
        p->sent_eof = false;
    }
    if (!p->stream)
        return -1;
    stream_feed(p->stream, &file->content, &p->sent_eof);
    if (p->stream->closed || clock_steady_ms() < p->patience_ends)
        return p->stream->lost ? stream_outcome(p->stream, e) : p->stream->closed;
    return err_set(e, &ERR_GUEST, "the guest of box %s does not answer", box->id);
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

int placing_step(struct placing *p, struct box *box, struct err *e)
{
    if (!p->patience_ends)
        p->patience_ends = clock_steady_ms() + GUEST_PATIENCE;
    for (; p->placed < p->furnishing.file_count; p->placed++) {
        int outcome = place(p, &p->furnishing.files[p->placed], box, e);
        if (outcome <= 0)
            return outcome;
        note_refusal(p->stream, box);
        stream_release(&p->stream);
    }
    return 1;
}

void placing_drop(struct placing **pointer)
{
    struct placing *p = *pointer;
    *pointer = NULL;
    if (!p)
        return;
    stream_release(&p->stream);
    furnishing_free(&p->furnishing);
    free(p);
}
