/* IMAGE_PULL. Only the first manifest is taken on the registry's word, and only if it was asked for
 * by tag: each further byte must match a digest that leads back to it. */
#include "image/job.h"
#include "image/pull/download.h"

#define ANY_SIZE UINT64_MAX

static int check_digest(const struct buf *text, const struct digest *expected, struct err *e)
{
    struct digest found = digest_bytes(buf_slice(text));
    if (!*expected->hex || digest_matches(&found, expected))
        return 0;
    return err_set(e, &ERR_BAD_IMAGE,
                   "wrong digest: expected the manifest sha256:%s, but got sha256:%s",
                   expected->hex, found.hex);
}

/* Returns as manifest_examine(). Registries count these requests, so the store is asked first. */
static int read_document(struct registry *r, const struct store *store, struct descriptor *wanted,
                         struct buf *text, struct manifest *manifest, struct err *e)
{
    struct digest expected = wanted->digest, claimed = {0};
    bool pinned = *expected.hex;
    buf_consume(text, text->len);
    if (pinned && blob_exists(store, &expected, wanted->size)) {
        if (blob_read(store, &expected, text, e) < 0)
            return -1;
    } else if (registry_get_manifest(r, pinned ? digest_text(&expected).text : r->name.tag, text,
                                     &claimed, e) < 0) {
        return -1;
    }
    if (check_digest(text, &expected, e) < 0)
        return -1;
    if (wanted->size != ANY_SIZE && wanted->size != text->len)
        return err_set(e, &ERR_BAD_IMAGE, "the manifest has not the size that the index states");
    /* Parsing comes first, because the digest of an obsolete, signed manifest never matches. */
    int status = manifest_examine(buf_slice(text), manifest, wanted, e);
    return status < 0 || (!pinned && check_digest(text, &claimed, e) < 0) ? -1 : status;
}

static int resolve(struct registry *r, const struct store *store, struct buf *text,
                   struct manifest *manifest, struct err *e)
{
    struct descriptor wanted = {.size = ANY_SIZE};
    if (*r->name.digest)
        digest_parse(r->name.digest, &wanted.digest);
    for (int indexes = 0; indexes <= MANIFEST_MAX_INDEXES; indexes++) {
        int status = read_document(r, store, &wanted, text, manifest, e);
        if (status <= 0)
            return status;
    }
    return err_set(e, &ERR_BAD_IMAGE, "the image has more than %d indexes, one within another",
                   MANIFEST_MAX_INDEXES);
}

/* Before the layers, so that an image for another machine costs no download. */
static int fetch_config(struct registry *r, const struct store *store,
                        const struct manifest *manifest, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE + 1};
    AUTO_CONFIG struct config config = {0};
    if (download_blobs(r, store, &manifest->config, 1, "configuration", false, e) < 0 ||
        blob_read(store, &manifest->config.digest, &text, e) < 0)
        return -1;
    return config_parse(buf_slice(&text), manifest->layer_count, &config, e);
}

json_t *job_pull(const struct job *job, struct err *e)
{
    AUTO_REGISTRY struct registry r = {0};
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE};
    AUTO_FREE struct manifest *manifest = mem_zalloc(sizeof *manifest);
    const struct store *store = &job->store;
    struct digest id;
    if (registry_open(&r, job->request, e) < 0 || resolve(&r, store, &text, manifest, e) < 0 ||
        fetch_config(&r, store, manifest, e) < 0 ||
        download_blobs(&r, store, manifest->layers, manifest->layer_count, "layer", true, e) < 0 ||
        blob_put(store, buf_slice(&text), &id, e) < 0)
        return NULL;
    return json_pack("{s:s,s:O}", "id", digest_text(&id).text, "warnings", r.client.warnings);
}
