/* POST /files: one file as it is, or any number as a form; either may be gzipped. Nothing is held
 * whole, and a file whose upload is cut short is left as it was. */
#include "daemon/api/e2b/envd.h"

#include "base/mem.h"
#include "wire/multipart.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define METADATA_HEADER "X-Metadata-"

enum { MOST_FILES = 10000, GZIP_WINDOW = 16 + MAX_WBITS, STEPS_AT_ONCE = 64 };

struct upload {
    bool is_form, is_gzipped;
    struct multipart form;
    z_stream inflater;
    bool is_inflated; /* a gzip member has just ended */
    struct buf packed, plain;
    json_t *metadata;
    char *xattrs; /* the same, for the query; or NULL */
    char *path;   /* of the file that is being written */
    bool is_closing, is_over;
};

static void upload_free(void *own)
{
    struct upload *u = own;
    if (u->is_gzipped)
        inflateEnd(&u->inflater);
    buf_free(&u->packed);
    buf_free(&u->plain);
    json_decref(u->metadata);
    free(u->xattrs);
    free(u->path);
    free(u);
}

static void read_metadata(const struct exchange *x, struct upload *u)
{
    AUTO_JSON json_t *xattrs = json_object();
    u->metadata = json_object();
    for (size_t i = 0; i < x->head->header_count; i++) {
        struct slice key = x->head->headers[i].name;
        if (!slice_skip_nocase(&key, METADATA_HEADER))
            continue;
        AUTO_FREE char *name = mem_format(ENVD_XATTR "%.*s", (int)key.len, (const char *)key.ptr);
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        AUTO_JSON json_t *value = json_lossy(x->head->headers[i].value);
        json_object_set(xattrs, name, value);
        json_object_set(u->metadata, name + strlen(ENVD_XATTR), value);
    }
    u->xattrs = json_object_size(xattrs) ? json_dumps(xattrs, JSON_COMPACT) : NULL;
}

static int open_file(struct exchange *x, struct upload *u, const char *name, struct err *e)
{
    struct job *job = job_of(x);
    const char *given = exchange_parameter(x, "path");
    bool is_given = given && *given;
    if (!is_given && !*name)
        return err_set(e, &ERR_INVALID,
                       "a file needs the parameter 'path', or a file name in a form");
    /* Or a URL that is signed for one path could write to others. */
    if (json_array_size(x->items) >= (is_given ? 1 : MOST_FILES))
        return err_set(e, &ERR_INVALID,
                       "an upload can have one file with the parameter 'path', and %d without",
                       MOST_FILES);
    free(u->path);
    u->path = envd_path(job, is_given ? given : name);
    json_t *query = envd_file_query(job, u->path, json_pack("{s:s*}", "xattrs", u->xattrs));
    job->call = call_begin(x, (struct call_request){"PUT", E2B_FILES, x->box->id, .query = query});
    return 1;
}

static int close_file(struct job *job, struct upload *u)
{
    call_end_body(job->call);
    u->is_closing = true;
    return 1;
}

static int begin(struct exchange *x, struct job *job, struct err *e)
{
    struct upload *u = job->own = mem_zalloc(sizeof *u);
    job->release_own = upload_free;
    u->packed.max = FRAME_MAX_DATA;
    u->plain.max = MULTIPART_MAX_HEAD + FRAME_MAX_DATA;
    x->items = json_array();
    read_metadata(x, u);
    struct slice encoding = exchange_header(x, "Content-Encoding");
    if (slice_equals_nocase(encoding, "gzip"))
        u->is_gzipped = inflateInit2(&u->inflater, GZIP_WINDOW) == Z_OK;
    if (encoding.len && !u->is_gzipped && !slice_equals_nocase(encoding, "identity"))
        return err_set(e, &ERR_UNSUPPORTED, "hutch supports no Content-Encoding but gzip");
    struct slice type = exchange_header(x, "Content-Type"), rest = type, name;
    slice_split(&rest, ';', &name);
    u->is_form = !slice_equals_nocase(http_trim(name), MEDIA_BYTES);
    return u->is_form ? multipart_start(&u->form, type, e) : open_file(x, u, "", e);
}

static int unpack(struct upload *u, struct err *e)
{
    z_stream *z = &u->inflater;
    if (u->is_inflated && !u->packed.len)
        return 0;
    if (u->is_inflated)
        inflateReset(z);
    z->next_in = u->packed.data;
    z->avail_in = (uInt)u->packed.len;
    z->next_out = buf_reserve(&u->plain, FRAME_MAX_DATA);
    z->avail_out = FRAME_MAX_DATA;
    int status = inflate(z, Z_NO_FLUSH);
    buf_consume(&u->packed, u->packed.len - z->avail_in);
    u->plain.len += FRAME_MAX_DATA - z->avail_out;
    u->is_inflated = status == Z_STREAM_END;
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
        return status != Z_BUF_ERROR;
    return err_set(e, &ERR_INVALID, "the body is not valid gzip");
}

/* 1 if it got further; 0 if it has to wait, or the body is over. */
static int refill(struct exchange *x, struct upload *u, struct err *e)
{
    struct slice content;
    int status = u->is_gzipped ? unpack(u, e) : 0;
    if (status != 0)
        return status;
    status = exchange_read_body(x, &content, e);
    if (status > 0)
        buf_append(u->is_gzipped ? &u->packed : &u->plain, content.ptr, content.len);
    if (status == 0 && x->body.done && u->is_gzipped && !u->is_inflated)
        return err_set(e, &ERR_INVALID, "the gzipped body was cut short");
    return status;
}

/* 1 if it got further; 0 if it needs more of the body. */
static int take_from_form(struct exchange *x, struct upload *u, struct err *e)
{
    struct job *job = job_of(x);
    struct slice rest = buf_slice(&u->plain), content;
    enum multipart_event event = multipart_take(&u->form, &rest, &content, e);
    int status = event == MULTIPART_FAILED ? -1 : event != MULTIPART_MORE && event != MULTIPART_END;
    if (event == MULTIPART_PART && strcmp(u->form.name, "file") != 0)
        status = err_set(e, &ERR_INVALID, "each part of the form must be named 'file'");
    else if (event == MULTIPART_PART)
        status = open_file(x, u, u->form.has_filename ? u->form.filename : "", e);
    else if (event == MULTIPART_CONTENT)
        call_send(job->call, content);
    else if (event == MULTIPART_PART_END)
        close_file(job, u);
    u->is_over = u->is_over || event == MULTIPART_END;
    buf_consume(&u->plain, u->plain.len - rest.len);
    return status;
}

static int pass_on(struct job *job, struct upload *u)
{
    size_t len = u->plain.len;
    if (len)
        call_send(job->call, buf_slice(&u->plain));
    buf_consume(&u->plain, len);
    return len > 0;
}

/* 1 if it can take more, or is not there. */
static int await_file(struct exchange *x, struct upload *u, struct err *e)
{
    struct job *job = job_of(x);
    int outcome = job->call ? call_step(job->call, e) : 0;
    if (outcome == 0)
        return !job->call || (!u->is_closing && call_has_room(job->call));
    if (outcome < 0)
        return -1;
    if (!u->is_closing)
        return err_set(e, &ERR_GUEST, "the guest took a file before its end");
    call_drop(&job->call);
    u->is_closing = false;
    json_array_append_new(x->items,
                          json_pack("{s:o,s:s,s:o,s:O*}", "name",
                                    json_lossy(slice_str(strrchr(u->path, '/') + 1)), "type",
                                    "file", "path", json_lossy(slice_str(u->path)), "metadata",
                                    u->xattrs ? u->metadata : NULL));
    return 1;
}

int e2b_upload(struct exchange *x, struct err *e)
{
    struct job *job = job_of(x);
    int status = envd_await_sandbox(x, e);
    if (status <= 0 || (!job->own && begin(x, job, e) < 0))
        return status == 0 ? HANDLER_WAIT : -1;
    struct upload *u = job->own;
    /* A little gzip can stand for a lot, so others get a turn now and then. */
    for (int i = 0; i < STEPS_AT_ONCE; i++) {
        status = await_file(x, u, e);
        if (status <= 0)
            return status;
        status = u->is_form ? take_from_form(x, u, e) : pass_on(job, u);
        if (status == 0)
            status = refill(x, u, e);
        if (status < 0 || (status == 0 && !x->body.done))
            return status;
        if (status > 0)
            continue;
        if (u->is_over)
            return exchange_reply(x, 200, json_incref(x->items));
        if (u->is_form)
            return err_set(e, &ERR_INVALID, "the form was cut short");
        u->is_over = close_file(job, u);
    }
    exchange_wake_in(x, 0);
    return HANDLER_WAIT;
}
