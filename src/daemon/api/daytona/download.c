/* Files as a multipart body. Each path gets a part named `file`, or one named `error`. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "base/random.h"
#include "daemon/api/daytona/errand.h"
#include "daemon/core/fields.h"
#include "wire/url.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PATHS = 10000 };

struct download {
    char boundary[41]; /* random, so that a box cannot put it in a file */
    size_t done;
    struct call *read;
    bool in_part;
};

static void download_free(void *work)
{
    struct download *d = work;
    call_drop(&d->read);
    free(d);
}

static int begin(struct exchange *x, struct err *e)
{
    struct fields f = fields_of(x->json, "", "paths", e);
    const json_t *paths = fields_array(&f, "paths", MOST_PATHS);
    bool is_valid = json_array_size(paths);
    for (size_t i = 0; is_valid && i < json_array_size(paths); i++) {
        const json_t *path = json_array_get(paths, i);
        size_t len = json_string_length(path);
        is_valid = len && len < PATH_MAX && json_plain_text(path);
    }
    if (!is_valid)
        fields_refuse(&f, "paths", "one or more strings of 1 to 4095 bytes without NUL");
    if (fields_finish(&f) < 0 || box_check_running(x->box, e) < 0)
        return -1;
    struct download *d = exchange_begin_work(x, sizeof *d, download_free);
    random_hex(d->boundary, sizeof d->boundary);
    AUTO_FREE char *type = mem_format("multipart/form-data; boundary=%s", d->boundary);
    exchange_start_stream(x, type);
    return 0;
}

/* The SDKs find their request by `filename*`, but some of their calls insist on `filename`. */
static void write_head(struct exchange *x, const struct download *d, const char *name,
                       const char *path, const char *type)
{
    AUTO_BUF struct buf encoded = {.max = 3 * (size_t)PATH_MAX};
    url_encode(&encoded, slice_str(path));
    AUTO_FREE char *head = mem_format("--%s\r\nContent-Disposition: form-data; name=\"%s\"; "
                                      "filename=\"file\"; filename*=utf-8''%s\r\n"
                                      "Content-Type: %s\r\n\r\n",
                                      d->boundary, name, buf_str(&encoded), type);
    exchange_write(x, slice_str(head));
}

/* 1 when the path's part is whole. */
static int send_part(struct exchange *x, struct download *d, const char *path, struct err *e)
{
    if (!d->read)
        d->read = call_begin(x, (struct call_request){"GET", NATIVE_FILES, x->box->id,
                                                      .query = daytona_file_query(x, path)});
    int outcome = call_step(d->read, e);
    if (!d->in_part && call_is_streaming(d->read)) {
        write_head(x, d, "file", path, MEDIA_BYTES);
        d->in_part = true;
    }
    struct slice content = call_output(d->read);
    if (content.len) {
        exchange_write(x, content);
        call_consume(d->read, content.len);
    }
    /* Once a file has begun, only a broken response shows that it is not whole. */
    if (outcome == 0 || (outcome < 0 && d->in_part))
        return outcome;
    if (outcome < 0) {
        write_head(x, d, "error", path, MEDIA_JSON);
        exchange_write_line(x, daytona_describe_failure(x, e));
    }
    exchange_write(x, slice_str("\r\n"));
    call_drop(&d->read);
    d->in_part = false;
    return 1;
}

int daytona_download(struct exchange *x, struct err *e)
{
    if (exchange_begins(x) && begin(x, e) < 0)
        return -1;
    struct download *d = x->work;
    const json_t *paths = json_object_get(x->json, "paths");
    for (; d->done < json_array_size(paths); d->done++) {
        const char *path = json_string_value(json_array_get(paths, d->done));
        int outcome = exchange_has_room(x) ? send_part(x, d, path, e) : 0;
        if (outcome <= 0)
            return outcome;
    }
    AUTO_FREE char *end = mem_format("--%s--\r\n", d->boundary);
    exchange_write(x, slice_str(end));
    return exchange_end_stream(x);
}
