#include "image/image.h"

#include "base/clock.h"
#include "image/blob.h"

int image_load_config(const struct store *store, struct image *out, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE + 1};
    if (blob_read(store, &out->manifest.config.digest, &text, e) < 0)
        return -1;
    if (text.len != out->manifest.config.size)
        return err_set(e, &ERR_BAD_IMAGE,
                       "the configuration has not the size that the manifest states");
    return config_parse(buf_slice(&text), out->manifest.layer_count, &out->config, e);
}

int image_load(const struct store *store, const json_t *id, struct image *out, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE + 1};
    if (!digest_parse(json_plain_text(id), &out->id))
        return err_set(e, &ERR_INVALID, "the request names no image");
    if (blob_read(store, &out->id, &text, e) < 0)
        return -1;
    int found = manifest_examine(buf_slice(&text), &out->manifest, &(struct descriptor){0}, e);
    if (found > 0)
        return err_set(e, &ERR_BAD_IMAGE, "sha256:%s is an index, not an image", out->id.hex);
    return found < 0 ? -1 : image_load_config(store, out, e);
}

json_t *descriptor_json(const struct descriptor *d, const char *media_type)
{
    return json_pack("{s:s,s:s,s:I}", "mediaType", media_type, "digest",
                     digest_text(&d->digest).text, "size", (json_int_t)d->size);
}

void manifest_compose(struct buf *out, const struct manifest *manifest, bool on_host)
{
    json_t *layers = json_array();
    for (size_t i = 0; i < manifest->layer_count; i++)
        json_array_append_new(
            layers, descriptor_json(&manifest->layers[i], manifest->layers[i].media_type));
    AUTO_JSON json_t *document =
        json_pack("{s:i,s:s,s:o,s:o}", "schemaVersion", 2, "mediaType", MEDIA_OCI_MANIFEST,
                  "config", descriptor_json(&manifest->config, MEDIA_OCI_CONFIG), "layers", layers);
    if (on_host)
        json_object_set_new(document, "annotations",
                            json_pack("{s:s}", ON_HOST_KEY, ON_HOST_VALUE));
    json_write(out, document);
}

json_t *config_new(void)
{
    return json_pack("{s:s,s:s,s:s,s:{},s:{s:s,s:[]},s:[]}", "created",
                     clock_format(clock_wall_ms()).text, "architecture", MANIFEST_ARCHITECTURE,
                     "os", "linux", "config", "rootfs", "type", "layers", "diff_ids", "history");
}

int image_compose(const struct store *store, struct slice config, const struct manifest *layers,
                  struct image *out, struct err *e)
{
    out->manifest = *layers;
    out->manifest.is_docker = false;
    out->manifest.config.size = config.len;
    if (config_parse(config, layers->layer_count, &out->config, e) < 0 ||
        blob_put(store, config, &out->manifest.config.digest, e) < 0)
        return -1;
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE};
    manifest_compose(&text, &out->manifest, out->config.on_host);
    return blob_put(store, buf_slice(&text), &out->id, e);
}

void image_free(struct image *image)
{
    config_free(&image->config);
}

/* The blobs' digests count too. Otherwise an image could borrow a tree by claiming its diff_ids,
 * and be exported with layers that nobody has compared with it. */
struct digest image_tree(const struct image *image, size_t layer_count, enum image_ids ids)
{
    struct hasher h = {0};
    hasher_add(&h, slice_str(ids == IMAGE_IDS_SINGLE ? "one owner, " : "all owners, "));
    hasher_add(&h, slice_str(image->config.on_host ? "on host: " : "whole: "));
    for (size_t i = 0; i < layer_count; i++) {
        hasher_add(&h, slice_str(image->manifest.layers[i].digest.hex));
        hasher_add(&h, slice_str(image->config.diff_ids[i].hex));
    }
    return hasher_finish(&h);
}
