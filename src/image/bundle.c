#include "image/bundle.h"

#include "base/text.h"
#include "image/link.h"
#include "image/place.h"

#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 8, MAX_NAME = 512 };

struct extent {
    uint64_t offset, size;
};

int bundle_pour(struct inflow *in, struct blob_writer *w, struct err *e)
{
    for (struct slice bytes = {.len = 1}; bytes.len;)
        if (inflow_read(in, &bytes, e) < 0 || blob_write(w, bytes, e) < 0)
            return -1;
    return 0;
}

const char *bundle_layer_type(const struct inflow *in)
{
    if (inflow_compression(in) == COMPRESSION_GZIP)
        return MEDIA_OCI_LAYER "+gzip";
    return inflow_compression(in) == COMPRESSION_ZSTD ? MEDIA_OCI_LAYER "+zstd" : MEDIA_OCI_LAYER;
}

/* Docker writes a layer that occurs twice as a link such as ../OTHER/layer.tar. */
static json_t *link_target(const struct path *member, const char *target, bool is_symbolic)
{
    struct path dir = *member, found;
    path_pop(&dir, NULL);
    for (; strncmp(target, "../", 3) == 0; target += 3)
        path_pop(&dir, NULL);
    AUTO_FREE char *joined = mem_format("%s/%s", is_symbolic ? dir.text : "", target);
    bool is_valid = path_parse(joined, &found, &(struct err){0}) == 0 && found.len <= MAX_NAME;
    return is_valid ? json_string(found.text) : NULL;
}

int bundle_survey(struct bundle *b, struct members *m, struct err *e)
{
    int more;
    for (size_t count = 0; (more = members_next(m, e)) > 0; count++) {
        struct path path;
        if (path_parse(m->name, &path, e) < 0)
            return -1;
        char top[NAME_MAX + 1];
        struct slice rest = slice_str(path.text), first;
        slice_split(&rest, '/', &first);
        slice_to_str(first, top, sizeof top);
        if (count == BUNDLE_MAX_MEMBERS || path.len > MAX_NAME ||
            text_list_has(slice_str("bin dev etc lib sbin usr var"), ' ', top))
            return BUNDLE_NONE;
        const char *hard = archive_entry_hardlink(m->entry),
                   *soft = archive_entry_symlink(m->entry);
        if (hard || soft)
            json_object_set_new(b->members, path.text,
                                link_target(&path, hard ? hard : soft, !hard));
        else if (archive_entry_filetype(m->entry) == AE_IFREG &&
                 !archive_entry_sparse_count(m->entry))
            json_object_set_new(b->members, path.text,
                                json_pack("[I,I]", (json_int_t)members_content_offset(m),
                                          (json_int_t)archive_entry_size(m->entry)));
    }
    if (more < 0)
        return -1;
    if (json_object_get(b->members, "oci-layout"))
        return BUNDLE_OCI;
    return json_object_get(b->members, "manifest.json") ? BUNDLE_DOCKER : BUNDLE_NONE;
}

static int find(const struct bundle *b, const char *name, struct extent *out, struct err *e)
{
    struct path path;
    if (path_parse(name ? name : "", &path, e) < 0)
        return -1;
    const json_t *found = json_object_get(b->members, path.text);
    for (int links = 0; json_is_string(found) && links < MAX_LINKS; links++)
        found = json_object_get(b->members, json_string_value(found));
    *out = (struct extent){(uint64_t)json_integer_value(json_array_get(found, 0)),
                           (uint64_t)json_integer_value(json_array_get(found, 1))};
    return json_is_array(found) ? 0
                                : err_set(e, &ERR_BAD_IMAGE, "the archive lacks %.200s", path.text);
}

static int read_part(const struct bundle *b, struct extent part, struct buf *out, struct err *e)
{
    uint8_t *room = buf_reserve(out, part.size);
    if (part.size && !room)
        return err_set(e, &ERR_BAD_IMAGE, "a document in the archive is too large");
    if (pread(b->fd, room, part.size, (off_t)part.offset) != (ssize_t)part.size)
        return err_set(e, &ERR_BAD_IMAGE, "the archive is cut short");
    out->len += part.size;
    return 0;
}

int bundle_read(const struct bundle *b, const char *name, struct buf *out, struct err *e)
{
    struct extent member;
    buf_consume(out, out->len);
    return find(b, name, &member, e) < 0 ? -1 : read_part(b, member, out, e);
}

bool bundle_has_beneath(const struct bundle *b, const char *folder)
{
    const char *name;
    const json_t *member;
    json_object_foreach (b->members, name, member)
        if (text_starts_with(name, folder))
            return true;
    return false;
}

/* It is verified even if the store has it, so that a damaged archive is never taken for sound. */
static int take_blob(const struct bundle *b, const struct descriptor *d, struct err *e)
{
    AUTO_FREE char *name = mem_format("blobs/sha256/%s", d->digest.hex);
    AUTO_BLOB struct blob_writer w = {0};
    AUTO_HASHER struct hasher hasher = {0};
    struct extent member;
    if (find(b, name, &member, e) < 0)
        return -1;
    bool is_new = !blob_exists(b->store, &d->digest, d->size);
    if (is_new && blob_begin(&w, b->store, e) < 0)
        return -1;
    for (uint64_t done = 0; done < member.size;) {
        AUTO_BUF struct buf chunk = {.max = KIB(256)};
        struct extent part = {member.offset + done, min_u64(member.size - done, chunk.max)};
        if (read_part(b, part, &chunk, e) < 0 || link_progress("storing", done, 0, e) < 0 ||
            (is_new && blob_write(&w, buf_slice(&chunk), e) < 0))
            return -1;
        if (!is_new)
            hasher_add(&hasher, buf_slice(&chunk));
        done += part.size;
    }
    struct digest found = hasher_peek(is_new ? &w.hasher : &hasher);
    if (member.size != d->size || !digest_matches(&found, &d->digest))
        return blob_mismatch(&d->digest, d->size, &found, member.size, e);
    return is_new ? blob_finish(&w, NULL, e) : 0;
}

static int refuse_several(struct err *e)
{
    err_set(e, &ERR_BAD_IMAGE, "the archive holds more than one image");
    return err_remedy(e, "Save each image to an archive of its own.");
}

static int read_oci_name(struct slice text, const struct digest *chosen, char **name, struct err *e)
{
    AUTO_JSON json_t *index = document_parse(text, "index.json", e);
    const json_t *entry;
    size_t i;
    json_array_foreach (json_object_get(index, "manifests"), i, entry) {
        const json_t *notes = json_object_get(entry, "annotations");
        const char *given =
            json_plain_text(json_object_get(notes, "io.containerd.image.name"))
                ?: json_plain_text(json_object_get(notes, "org.opencontainers.image.ref.name"));
        bool is_chosen = strcmp(json_text_at(entry, "digest", ""), digest_text(chosen).text) == 0;
        if (!is_chosen && given && !json_object_get(entry, "platform"))
            return refuse_several(e);
        if (is_chosen && given && !*name)
            *name = mem_strdup(given);
    }
    return 0;
}

static int load_oci(const struct bundle *b, struct image *out, char **name, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE + 1};
    if (bundle_read(b, "index.json", &text, e) < 0)
        return -1;
    for (int depth = 0;; depth++) {
        struct descriptor next;
        int is_index = manifest_examine(buf_slice(&text), &out->manifest, &next, e);
        if (is_index < 0)
            return -1;
        if (!is_index && depth > 0)
            break;
        if (!is_index || depth == MANIFEST_MAX_INDEXES)
            return err_set(e, &ERR_BAD_IMAGE, "the archive's index.json leads to no image");
        if (depth == 0 && read_oci_name(buf_slice(&text), &next.digest, name, e) < 0)
            return -1;
        buf_consume(&text, text.len);
        if (take_blob(b, &next, e) < 0 || blob_read(b->store, &next.digest, &text, e) < 0)
            return -1;
        out->id = next.digest;
    }
    if (take_blob(b, &out->manifest.config, e) < 0 || image_load_config(b->store, out, e) < 0)
        return -1;
    for (size_t i = 0; i < out->manifest.layer_count; i++)
        if (take_blob(b, &out->manifest.layers[i], e) < 0)
            return -1;
    return 0;
}

static int take_docker_layer(const struct bundle *b, const char *name, struct descriptor *out,
                             struct err *e)
{
    struct extent member;
    if (find(b, name, &member, e) < 0)
        return -1;
    *out = (struct descriptor){.media_type = MEDIA_OCI_LAYER};
    if (member.size == 0)
        return blob_put(b->store, slice_str(""), &out->digest, e);
    struct inflow_options options = {
        .what = "storing", .offset = member.offset, .size = member.size, .keeps_usual = true};
    AUTO_INFLOW struct inflow *in = inflow_open(b->fd, &options, e);
    AUTO_BLOB struct blob_writer w = {0};
    if (!in || blob_begin(&w, b->store, e) < 0 || bundle_pour(in, &w, e) < 0)
        return -1;
    out->size = w.size;
    out->media_type = bundle_layer_type(in);
    return blob_finish(&w, &out->digest, e);
}

/* Such an archive names its configuration after that one's digest, and has no other check on it. */
static int check_config_name(const char *name, struct slice text, struct err *e)
{
    const char *last = strrchr(name, '/') ?: strrchr(name, ':');
    last = last ? last + 1 : name;
    struct digest named, found = digest_bytes(text);
    if (digest_parse_hex(slice_of(last, strcspn(last, ".")), &named) &&
        !digest_matches(&named, &found))
        return blob_mismatch(&named, text.len, &found, text.len, e);
    return 0;
}

static int load_docker(const struct bundle *b, struct image *out, char **name, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE + 1};
    if (bundle_read(b, "manifest.json", &text, e) < 0)
        return -1;
    AUTO_JSON json_t *list = json_parse(buf_slice(&text), e);
    const json_t *entry = json_array_get(list, 0), *names = json_object_get(entry, "Layers");
    const char *config = json_plain_text(json_object_get(entry, "Config"));
    struct manifest layers = {.layer_count = json_array_size(names)};
    if (!config)
        return err_set(e, &ERR_BAD_IMAGE, "the archive's manifest.json describes no image");
    if (json_array_size(list) > 1)
        return refuse_several(e);
    if (layers.layer_count > MANIFEST_MAX_LAYERS)
        return err_set(e, &ERR_BAD_IMAGE, "the image has %zu layers, and the limit is %d",
                       layers.layer_count, MANIFEST_MAX_LAYERS);
    if (bundle_read(b, config, &text, e) < 0 || check_config_name(config, buf_slice(&text), e) < 0)
        return -1;
    for (size_t i = 0; i < layers.layer_count; i++)
        if (take_docker_layer(b, json_plain_text(json_array_get(names, i)), &layers.layers[i], e) <
            0)
            return -1;
    const char *tag = json_plain_text(json_array_get(json_object_get(entry, "RepoTags"), 0));
    *name = tag ? mem_strdup(tag) : NULL;
    return image_compose(b->store, buf_slice(&text), &layers, out, e);
}

int bundle_load(const struct bundle *b, enum bundle_kind kind, struct image *out, char **name,
                struct err *e)
{
    return kind == BUNDLE_OCI ? load_oci(b, out, name, e) : load_docker(b, out, name, e);
}
