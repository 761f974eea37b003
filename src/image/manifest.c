#include "image/manifest.h"

#include "base/mem.h"
#include "base/units.h"
#include "image/blob.h"

#include <string.h>

#if defined(__x86_64__)
const char MANIFEST_ARCHITECTURE[] = "amd64";
#define BASE_VARIANT "v1"
#elif defined(__aarch64__)
const char MANIFEST_ARCHITECTURE[] = "arm64";
#define BASE_VARIANT "v8"
#else
#error "OCI's name for this architecture is missing"
#endif

/* Fetched like any other layer: a descriptor's `urls` are never followed. */
#define NON_DISTRIBUTABLE "application/vnd.oci.image.layer.nondistributable.v1.tar"

static const struct {
    const char *given, *oci;
} LAYER_TYPES[] = {
    {MEDIA_OCI_LAYER, MEDIA_OCI_LAYER},
    {MEDIA_OCI_LAYER "+gzip", MEDIA_OCI_LAYER "+gzip"},
    {MEDIA_OCI_LAYER "+zstd", MEDIA_OCI_LAYER "+zstd"},
    {NON_DISTRIBUTABLE, NON_DISTRIBUTABLE},
    {NON_DISTRIBUTABLE "+gzip", NON_DISTRIBUTABLE "+gzip"},
    {NON_DISTRIBUTABLE "+zstd", NON_DISTRIBUTABLE "+zstd"},
    {"application/vnd.docker.image.rootfs.diff.tar", MEDIA_OCI_LAYER},
    {"application/vnd.docker.image.rootfs.diff.tar.gzip", MEDIA_OCI_LAYER "+gzip"},
    {"application/vnd.docker.image.rootfs.diff.tar.zstd", MEDIA_OCI_LAYER "+zstd"},
};

json_t *document_parse(struct slice text, const char *what, struct err *e)
{
    if (text.len > MANIFEST_MAX_SIZE) {
        err_set(e, &ERR_BAD_IMAGE, "%s is larger than %s", what,
                units_size(MANIFEST_MAX_SIZE).text);
        return NULL;
    }
    AUTO_JSON json_t *document = json_parse(text, e);
    if (!document)
        err_set(e, &ERR_BAD_IMAGE, "%s has %s", what, e->cause);
    else if (!json_is_object(document))
        err_set(e, &ERR_BAD_IMAGE, "%s is not a JSON object", what);
    else
        return json_incref(document);
    return NULL;
}

static bool member_is(const json_t *object, const char *key, const char *expected)
{
    const char *text = json_plain_text(json_object_get(object, key));
    return text && strcmp(text, expected) == 0;
}

static int read_descriptor(const json_t *given, const char *what, uint64_t max_size,
                           struct descriptor *out, struct err *e)
{
    const json_t *size = json_object_get(given, "size");
    *out = (struct descriptor){.size = (uint64_t)json_integer_value(size)};
    if (!digest_parse(json_plain_text(json_object_get(given, "digest")), &out->digest))
        return err_set(e, &ERR_BAD_IMAGE, "%s has no SHA-256 digest, but \"%.80s\"", what,
                       json_text_at(given, "digest", ""));
    if (!json_is_integer(size) || json_integer_value(size) < 0)
        return err_set(e, &ERR_BAD_IMAGE, "%s has no valid size", what);
    if (out->size > max_size)
        return err_set(e, &ERR_BAD_IMAGE, "%s is larger than the limit of %s", what,
                       units_size(max_size).text);
    return 0;
}

/* 0 for an entry that is of no use here; otherwise, the higher the better. */
static int suitability(const json_t *entry)
{
    const json_t *platform = json_object_get(entry, "platform");
    bool is_image = member_is(entry, "mediaType", MEDIA_OCI_MANIFEST) ||
                    member_is(entry, "mediaType", MEDIA_DOCKER_MANIFEST) ||
                    member_is(entry, "mediaType", MEDIA_OCI_INDEX) ||
                    member_is(entry, "mediaType", MEDIA_DOCKER_INDEX);
    /* Such as a signature or a bill of materials. An image may give its configuration's type. */
    bool is_artifact = *json_text_at(entry, "artifactType", "") &&
                       !member_is(entry, "artifactType", MEDIA_OCI_CONFIG) &&
                       !member_is(entry, "artifactType", MEDIA_DOCKER_CONFIG);
    if (!is_image || is_artifact)
        return 0;
    if (!json_is_object(platform))
        return 1;
    if (!member_is(platform, "os", "linux") ||
        !member_is(platform, "architecture", MANIFEST_ARCHITECTURE))
        return 0;
    return 2;
}

static const char *variant_of(const json_t *entry)
{
    const char *variant = json_text_at(json_object_get(entry, "platform"), "variant", "");
    return *variant ? variant : BASE_VARIANT;
}

/* A later variant needs instructions that this processor may lack. Of equals, the first counts. */
static bool is_better(const json_t *entry, const json_t *best)
{
    int score = suitability(entry), to_beat = best ? suitability(best) : 0;
    if (score != to_beat)
        return score > to_beat;
    return best && strverscmp(variant_of(entry), variant_of(best)) < 0;
}

static int choose_entry(const json_t *entries, struct descriptor *next, struct err *e)
{
    AUTO_BUF struct buf others = {.max = 300};
    const json_t *best = NULL, *entry;
    size_t i;
    json_array_foreach (entries, i, entry) {
        const json_t *platform = json_object_get(entry, "platform");
        const char *os = json_text_at(platform, "os", "unknown");
        if (strcmp(os, "unknown") != 0)
            buf_printf(&others, "%s%.20s/%.20s", others.len ? ", " : "", os,
                       json_text_at(platform, "architecture", "?"));
        if (is_better(entry, best))
            best = entry;
    }
    if (!best)
        return err_set(e, &ERR_BAD_IMAGE, "the image has no version for linux/%s%s%s",
                       MANIFEST_ARCHITECTURE, others.len ? ", only for " : "", buf_str(&others));
    return read_descriptor(best, "the index's entry", MANIFEST_MAX_SIZE, next, e) < 0 ? -1 : 1;
}

static int read_layers(const json_t *layers, struct manifest *out, struct err *e)
{
    out->layer_count = json_array_size(layers);
    if (!json_is_array(layers))
        return err_set(e, &ERR_BAD_IMAGE, "the manifest has no list of layers");
    if (out->layer_count > MANIFEST_MAX_LAYERS)
        return err_set(e, &ERR_BAD_IMAGE, "the image has %zu layers, and the limit is %d",
                       out->layer_count, MANIFEST_MAX_LAYERS);
    for (size_t i = 0; i < out->layer_count; i++) {
        const json_t *layer = json_array_get(layers, i);
        if (read_descriptor(layer, "a layer", BLOB_MAX_SIZE, &out->layers[i], e) < 0)
            return -1;
        for (size_t k = 0; k < ARRAY_LEN(LAYER_TYPES); k++)
            if (member_is(layer, "mediaType", LAYER_TYPES[k].given))
                out->layers[i].media_type = LAYER_TYPES[k].oci;
        if (!out->layers[i].media_type)
            return err_set(e, &ERR_BAD_IMAGE, "layer %zu has the unsupported type \"%.100s\"",
                           i + 1, json_text_at(layer, "mediaType", ""));
    }
    return 0;
}

int manifest_examine(struct slice text, struct manifest *out, struct descriptor *next,
                     struct err *e)
{
    AUTO_JSON json_t *document = document_parse(text, "the manifest", e);
    if (!document)
        return -1;
    if (json_integer_at(document, "schemaVersion") != 2)
        return err_set(e, &ERR_BAD_IMAGE, "the manifest does not have schema version 2");
    const json_t *entries = json_object_get(document, "manifests");
    const json_t *layers = json_object_get(document, "layers");
    const json_t *config = json_object_get(document, "config");
    /* Two tools could take one digest for two different images. */
    if (entries && (layers || config))
        return err_set(e, &ERR_BAD_IMAGE, "the manifest is both an index and an image");
    out->is_docker =
        member_is(document, "mediaType", entries ? MEDIA_DOCKER_INDEX : MEDIA_DOCKER_MANIFEST);
    if (json_object_get(document, "mediaType") && !out->is_docker &&
        !member_is(document, "mediaType", entries ? MEDIA_OCI_INDEX : MEDIA_OCI_MANIFEST))
        return err_set(e, &ERR_BAD_IMAGE, "the manifest does not fit its type \"%.100s\"",
                       json_text_at(document, "mediaType", ""));
    if (entries)
        return choose_entry(entries, next, e);
    if (!member_is(config, "mediaType", MEDIA_OCI_CONFIG) &&
        !member_is(config, "mediaType", MEDIA_DOCKER_CONFIG))
        return err_set(e, &ERR_BAD_IMAGE, "this is no container image, but has the type \"%.100s\"",
                       json_text_at(config, "mediaType", ""));
    if (read_descriptor(config, "the configuration", MANIFEST_MAX_SIZE, &out->config, e) < 0)
        return -1;
    return read_layers(layers, out, e);
}
