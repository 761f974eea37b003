#include "cli/output.h"

#include "cli/print.h"
#include "cli/terminal.h"
#include "wire/record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { BULK = 4 * 1024 * 1024, LARGE_PIPE = 512 * 1024 };

static const char *const STREAM_NAMES[] = {"stdout", "stderr"};

struct reader {
    const struct output_request *request;
    uint64_t next[2];
    bool is_enlarged[2];
    bool from_oldest; /* for this attempt: our own offsets have expired */
    struct retry retry;
    struct capture captures[2];
    json_t *result;
};

static int take_bytes(struct reader *r, struct record record, struct err *e)
{
    size_t stream = record.kind == RECORD_STDERR;
    if (record.offset > r->next[stream]) {
        uint64_t missing = record.offset - r->next[stream];
        r->captures[stream].dropped += missing;
        if (!r->request->gather)
            print_note("%" PRIu64 " bytes of %s are no longer kept; continuing at offset %" PRIu64,
                       missing, STREAM_NAMES[stream], record.offset);
        r->next[stream] = record.offset;
    }
    struct slice seen;
    if (!slice_take(&record.payload, r->next[stream] - record.offset, &seen))
        return 0;
    r->next[stream] += record.payload.len;
    r->retry = (struct retry){0};
    if (r->request->sink)
        return r->request->sink(r->request->context, stream, record.payload, e);
    int fd = stream ? STDERR_FILENO : STDOUT_FILENO;
    /* With the usual pipe, we and its reader would take turns for each record. */
    if (!r->request->gather && r->next[stream] > BULK && !r->is_enlarged[stream]) {
        r->is_enlarged[stream] = true;
        if (fcntl(fd, F_GETPIPE_SZ) < LARGE_PIPE)
            fcntl(fd, F_SETPIPE_SZ, LARGE_PIPE);
    }
    if (!r->request->gather)
        return terminal_write(fd, record.payload, e);
    capture_add(&r->captures[stream], record.payload);
    return 0;
}

static int take_record(struct reader *r, struct record record, struct err *e)
{
    if (record.kind == RECORD_STDOUT || record.kind == RECORD_STDERR)
        return take_bytes(r, record, e);
    AUTO_JSON json_t *value = json_parse(record.payload, e);
    if (!value)
        return -1;
    if (record.kind == RECORD_ERROR)
        return json_to_err(value, e);
    json_decref(r->result);
    r->result = json_incref(value);
    return 0;
}

/* Only a record that is cut short is copied, to wait in `pending` for its rest. */
static int take_records(struct reader *r, struct buf *pending, struct slice bytes, struct err *e)
{
    bool continues = pending->len > 0;
    if (continues)
        buf_append(pending, bytes.ptr, bytes.len);
    struct slice rest = continues ? buf_slice(pending) : bytes;
    struct record record;
    int taken;
    while ((taken = record_take(&rest, &record)) > 0)
        if (take_record(r, record, e) < 0)
            return -1;
    if (continues)
        buf_consume(pending, pending->len - rest.len);
    else
        buf_append(pending, rest.ptr, rest.len);
    return taken < 0 ? err_set(e, &ERR_INTERNAL, "the daemon sent a malformed record") : 0;
}

static int read_once(struct reader *r, struct conn *conn, struct err *e)
{
    AUTO_BUF struct buf url = api_process_url(&r->request->process, "/output");
    api_query(&url, "follow", r->request->follow ? "true" : NULL);
    for (size_t i = 0; i < ARRAY_LEN(STREAM_NAMES); i++)
        if (r->request->has_offset[i] || (r->next[i] && !r->from_oldest))
            api_query_number(&url, STREAM_NAMES[i], r->next[i]);
    const struct request request = {
        .method = "GET", .url = &url, .header = "Accept: " RECORD_MEDIA_TYPE};
    if (conn_request(conn, &request, e) < 0)
        return -1;

    AUTO_BUF struct buf pending = {.max = conn->in.max + RECORD_HEADER_SIZE + RECORD_MAX_PAYLOAD};
    struct slice bytes;
    int more;
    while ((more = conn_read(conn, &bytes, e)) > 0)
        if (take_records(r, &pending, bytes, e) < 0)
            return -1;
    if (r->result)
        return 0;
    if (more == 0 && r->request->follow)
        return err_set(e, &ERR_INTERNAL, "the output ended without a result");
    return more;
}

static int read_all(struct reader *r, struct conn *conn, struct err *e)
{
    while (read_once(r, conn, e) < 0) {
        conn_close(conn);
        r->from_oldest = e->kind == &ERR_OFFSET_EXPIRED && !r->from_oldest;
        if (!r->from_oldest && !retry_allows(&r->retry, e))
            return -1;
    }
    return 0;
}

json_t *output_read(struct conn *conn, const struct output_request *request, struct err *e)
{
    struct reader r = {.request = request, .next = {request->offset[0], request->offset[1]}};
    bool done = read_all(&r, conn, e) == 0;
    if (r.result && request->gather)
        json_add_output(r.result, r.captures, false);
    capture_free(&r.captures[0]);
    capture_free(&r.captures[1]);
    if (done)
        return r.result ? r.result : json_null();
    json_decref(r.result);
    return NULL;
}
