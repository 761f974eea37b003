/* An image's documents are refused as bad, or yield only what is within the limits. */
#include "fuzz.h"

#include "image/blob.h"
#include "image/manifest.h"

static void check_descriptor(const struct descriptor *d, uint64_t max_size)
{
    assert(d->size <= max_size && digest_parse(digest_text(&d->digest).text, &(struct digest){0}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct manifest m;
    struct descriptor next;
    struct err e;
    int is_index = manifest_examine(slice_of(data, size), &m, &next, &e);
    if (is_index < 0)
        assert(e.kind == &ERR_BAD_IMAGE);
    else
        check_descriptor(is_index ? &next : &m.config, MANIFEST_MAX_SIZE);
    for (size_t i = 0; is_index == 0 && i < m.layer_count; i++)
        check_descriptor(&m.layers[i], BLOB_MAX_SIZE);

    AUTO_CONFIG struct config config = {0};
    if (config_parse(slice_of(data, size), 1, &config, &e) < 0) {
        assert(e.kind == &ERR_BAD_IMAGE);
        return 0;
    }
    AUTO_JSON json_t *again = config_settings(config.settings, &e);
    assert(json_equal(again, config.settings));
    return 0;
}
