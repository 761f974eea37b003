/* The archive arrives as a stream, and says what it is only at its end. So it is stored first. */
#include "base/blame.h"
#include "image/bundle.h"
#include "image/job.h"
#include "image/memory/memory.h"
#include "wire/tar.h"

enum { MAX_NAME = 512 };

static struct inflow *reread(const struct blob_writer *spool, bool hashed, struct err *e)
{
    struct inflow_options options = {
        .what = "reading the archive", .size = spool->size, .hashed = hashed};
    return inflow_open(spool->fd, &options, e);
}

static int survey(struct bundle *b, const struct blob_writer *spool, struct err *e)
{
    AUTO_INFLOW struct inflow *in = reread(spool, false, e);
    AUTO_MEMBERS struct members members = {0};
    return !in || members_open(&members, in, e) < 0 ? -1 : bundle_survey(b, &members, e);
}

/* No digest vouches for a root tar, so only the mark at its end shows that it is whole. */
static int check_root(const struct blob_writer *spool, struct inflow_sums *sums, struct err *e)
{
    AUTO_INFLOW struct inflow *in = reread(spool, true, e);
    AUTO_MEMBERS struct members members = {0};
    int more = !in || members_open(&members, in, e) < 0 ? -1 : 1;
    while (more > 0)
        more = members_next(&members, e);
    if (more < 0 || inflow_finish(in, sums, e) < 0)
        return -1;
    if (sums->plain_size < members_header_offset(&members) + TAR_BLOCK)
        return err_set(e, &ERR_BAD_IMAGE, "it is cut short");
    return 0;
}

static int load_root(struct blob_writer *spool, const char *media_type, struct image *out,
                     struct err *e)
{
    struct inflow_sums sums = {0};
    struct manifest layers = {.layer_count = 1,
                              .layers = {{.size = spool->size, .media_type = media_type}}};
    if (check_root(spool, &sums, e) < 0 || blob_finish(spool, &layers.layers[0].digest, e) < 0)
        return -1;
    AUTO_JSON json_t *config = config_new();
    /* The same files make the same image. */
    json_object_del(config, "created");
    json_array_append_new(json_object_get(json_object_get(config, "rootfs"), "diff_ids"),
                          json_string(digest_text(&sums.plain).text));
    json_array_append_new(json_object_get(config, "history"),
                          json_pack("{s:s}", "created_by", "hutch image import"));
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE};
    json_write(&text, config);
    return image_compose(spool->store, buf_slice(&text), &layers, out, e);
}

/* If the archive has memory that is wanted, this unpacks the image too, and sets *record. */
static int load(const struct job *job, struct image *out, char **name, json_t **record,
                struct err *e)
{
    struct inflow_options options = {.what = "receiving", .keeps_usual = true};
    AUTO_INFLOW struct inflow *given = inflow_open(job->fd, &options, e);
    AUTO_BLOB struct blob_writer spool = {0};
    if (!given || blob_begin(&spool, &job->store, e) < 0 || bundle_pour(given, &spool, e) < 0)
        return -1;
    if (spool.size == 0)
        return err_set(e, &ERR_BAD_IMAGE, "it is empty");
    AUTO_JSON json_t *members = json_object();
    struct bundle bundle = {.store = &job->store, .fd = spool.fd, .members = members};
    int kind = survey(&bundle, &spool, e);
    if (kind < 0)
        return -1;
    if (kind == BUNDLE_NONE)
        return load_root(&spool, bundle_layer_type(given), out, e);
    AUTO_BLOB struct blob_writer plain = {0};
    if (inflow_compression(given) == COMPRESSION_GZIP ||
        inflow_compression(given) == COMPRESSION_ZSTD) {
        AUTO_INFLOW struct inflow *in = reread(&spool, false, e);
        if (!in || blob_begin(&plain, &job->store, e) < 0 || bundle_pour(in, &plain, e) < 0)
            return -1;
        bundle.fd = plain.fd;
    }
    if (bundle_load(&bundle, kind, out, name, e) < 0)
        return -1;
    if (!json_is_true(json_object_get(job->request, "memory")) || !memory_is_in(&bundle))
        return 0;
    *record = memory_import(&bundle, out, e);
    return *record ? 0 : -1;
}

json_t *job_import(const struct job *job, struct err *e)
{
    AUTO_IMAGE struct image image = {0};
    AUTO_FREE char *name = NULL;
    if (job->fd < 0) {
        err_set(e, &ERR_INVALID, "the request comes with no archive");
        return NULL;
    }
    json_t *record = NULL;
    if (load(job, &image, &name, &record, e) < 0) {
        err_blame(e, "cannot import the archive");
        return NULL;
    }
    record = record ?: image_unpack(&job->store, &image, e);
    if (record && name && slice_str(name).len <= MAX_NAME)
        json_object_set_new(record, "name", json_string(name));
    return record;
}
