#include "base/dir.h"
#include "base/fd.h"
#include "image/flatten.h"
#include "image/image.h"
#include "image/job.h"
#include "image/memory/memory.h"

#include <fcntl.h>
#include <string.h>

#define BLOB_PATH "blobs/sha256/"

struct exporting {
    const struct store *store;
    struct image *image;
    struct packer *packer;
    int host_fd;                  /* the `host` image if it is to be included, or -1 */
    struct memory_export *memory; /* or NULL */
};

static struct tar_entry member(const char *path, uint64_t size)
{
    return (struct tar_entry){.type = TAR_FILE, .path = path, .mode = 0644, .size = size};
}

static int write_json(const struct exporting *x, const char *path, json_t *value, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MANIFEST_MAX_SIZE};
    json_write(&text, value);
    json_decref(value);
    return packer_member(x->packer, member(path, 0), buf_slice(&text), e);
}

static int write_document(const struct exporting *x, struct slice text, struct descriptor *out,
                          struct err *e)
{
    *out = (struct descriptor){.digest = digest_bytes(text), .size = text.len};
    AUTO_FREE char *path = mem_format(BLOB_PATH "%s", out->digest.hex);
    return packer_member(x->packer, member(path, 0), text, e);
}

static int write_layer(const struct exporting *x, const struct descriptor *layer, struct err *e)
{
    AUTO_FREE char *path = mem_format(BLOB_PATH "%s", layer->digest.hex);
    AUTO_FD int fd = blob_open(x->store, &layer->digest, e);
    AUTO_HASHER struct hasher hasher = {0};
    struct tar_entry entry = member(path, layer->size);
    if (fd < 0 || packer_header(x->packer, &entry, e) < 0 ||
        packer_copy(x->packer, &(struct reading){.fd = fd, .path = path}, layer->size, &hasher, e) <
            0)
        return -1;
    struct digest found = hasher_finish(&hasher);
    return digest_matches(&found, &layer->digest) ? 0 : blob_damaged(x->store, &layer->digest, e);
}

static int pack_host(const struct exporting *x, const int *fd, struct descriptor *out,
                     struct err *e)
{
    AUTO_PACKER struct packer inner = {.what = fd ? "writing the host's files"
                                                  : "reading the host's files",
                                       .fd = fd,
                                       .hashed = true};
    if (flatten(&inner, -1, x->host_fd, false, e) < 0 || packer_finish(&inner, e) < 0)
        return -1;
    *out = (struct descriptor){hasher_finish(&inner.hasher), inner.size, MEDIA_OCI_LAYER};
    return 0;
}

/* Its digest and size precede it. Reading it twice spares us keeping gigabytes in between. */
static int write_host_layer(const struct exporting *x, struct descriptor *out, struct err *e)
{
    struct descriptor written;
    if (pack_host(x, NULL, out, e) < 0)
        return -1;
    AUTO_FREE char *path = mem_format(BLOB_PATH "%s", out->digest.hex);
    struct tar_entry entry = member(path, out->size);
    if (packer_header(x->packer, &entry, e) < 0 || packer_flush(x->packer, e) < 0 ||
        pack_host(x, x->packer->fd, &written, e) < 0)
        return -1;
    x->packer->size += written.size;
    if (digest_matches(&written.digest, &out->digest))
        return 0;
    err_set(e, &ERR_CONFLICT, "the host's programs changed during the export");
    return err_remedy(e, "Export again once no package is being installed.");
}

/* Makes the image in memory one that stands on its own. */
static int add_host(const struct exporting *x, struct buf *config, struct err *e)
{
    struct manifest *m = &x->image->manifest;
    json_t *document = x->image->config.document;
    if (m->layer_count == MANIFEST_MAX_LAYERS)
        return err_set(e, &ERR_LIMIT, "an image can have at most %d layers", MANIFEST_MAX_LAYERS);
    memmove(m->layers + 1, m->layers, m->layer_count++ * sizeof *m->layers);
    if (write_host_layer(x, &m->layers[0], e) < 0)
        return -1;
    json_object_del(document, ON_HOST_KEY);
    json_array_insert_new(json_object_get(json_object_get(document, "rootfs"), "diff_ids"), 0,
                          json_string(digest_text(&m->layers[0].digest).text));
    json_array_insert_new(json_object_get(document, "history"), 0,
                          json_pack("{s:s}", "created_by", "the host's programs"));
    json_write(config, document);
    x->image->config.on_host = false;
    return 0;
}

static json_t *docker_manifest(const struct manifest *m, const char *name)
{
    json_t *layers = json_array(), *tags = json_array();
    for (size_t i = 0; i < m->layer_count; i++)
        json_array_append_new(layers, json_sprintf(BLOB_PATH "%s", m->layers[i].digest.hex));
    if (*name && !strchr(name, '@') && strncmp(name, "sha256:", 7) != 0) {
        bool has_tag = strchr(strrchr(name, '/') ?: name, ':');
        json_array_append_new(tags, json_sprintf("%s%s", name, has_tag ? "" : ":latest"));
    }
    return json_pack("[{s:o,s:o,s:o}]", "Config",
                     json_sprintf(BLOB_PATH "%s", m->config.digest.hex), "RepoTags", tags, "Layers",
                     layers);
}

static int write_layers(const struct exporting *x, struct err *e)
{
    const struct manifest *m = &x->image->manifest;
    for (size_t i = 0; i < m->layer_count; i++) {
        size_t first = 0;
        while (!digest_matches(&m->layers[first].digest, &m->layers[i].digest))
            first++;
        if (first == i && write_layer(x, &m->layers[i], e) < 0)
            return -1;
    }
    return 0;
}

/* Docker's own archives are now an OCI layout with a manifest.json beside it. */
static int write_layout(const struct exporting *x, const char *name, bool for_docker, struct err *e)
{
    struct manifest *m = &x->image->manifest;
    AUTO_BUF struct buf config = {.max = 2 * (size_t)MANIFEST_MAX_SIZE};
    AUTO_BUF struct buf manifest = {.max = MANIFEST_MAX_SIZE + 1};
    struct descriptor written;
    if (write_json(x, "oci-layout", json_pack("{s:s}", "imageLayoutVersion", "1.0.0"), e) < 0)
        return -1;
    for (const char *const *path = (const char *const[]){"blobs/", BLOB_PATH, NULL}; *path; path++)
        if (packer_header(x->packer,
                          &(struct tar_entry){.type = TAR_DIRECTORY, .path = *path, .mode = 0755},
                          e) < 0)
            return -1;
    if (write_layers(x, e) < 0 ||
        (x->host_fd >= 0 ? add_host(x, &config, e)
                         : blob_read(x->store, &m->config.digest, &config, e)) < 0 ||
        write_document(x, buf_slice(&config), &m->config, e) < 0)
        return -1;
    if (m->is_docker || x->host_fd >= 0)
        manifest_compose(&manifest, m, x->image->config.on_host);
    else if (blob_read(x->store, &x->image->id, &manifest, e) < 0)
        return -1;
    /* Before the index, so that no archive which has lost its end passes for a whole one. */
    if (write_document(x, buf_slice(&manifest), &written, e) < 0 ||
        (x->memory && memory_export_write(x->memory, &written.digest, x->packer, e) < 0))
        return -1;
    json_t *entry = descriptor_json(&written, MEDIA_OCI_MANIFEST);
    if (*name)
        json_object_set_new(entry, "annotations",
                            json_pack("{s:s}", "org.opencontainers.image.ref.name", name));
    json_t *index = json_pack("{s:i,s:s,s:[o]}", "schemaVersion", 2, "mediaType", MEDIA_OCI_INDEX,
                              "manifests", entry);
    if (write_json(x, "index.json", index, e) < 0)
        return -1;
    return for_docker ? write_json(x, "manifest.json", docker_manifest(m, name), e) : 0;
}

static int write_root(const struct exporting *x, struct err *e)
{
    if (x->image->config.on_host && x->host_fd < 0) {
        err_set(e, &ERR_INVALID, "it holds only changes to `host`, which make no root file system");
        return err_remedy(e, "Add --whole, or choose the format oci.");
    }
    size_t count = x->image->manifest.layer_count;
    AUTO_FD int tree_fd =
        dir_open(x->store->trees_fd, image_tree(x->image, count, IMAGE_IDS_ROOT).hex);
    bool owners_lost = tree_fd < 0;
    if (owners_lost)
        tree_fd = dir_open(x->store->trees_fd, image_tree(x->image, count, IMAGE_IDS_SINGLE).hex);
    if (tree_fd < 0)
        return store_error(e, "open the image's files");
    return flatten(x->packer, tree_fd, x->host_fd, owners_lost, e);
}

json_t *job_export(const struct job *job, struct err *e)
{
    const char *format = json_text_at(job->request, "format", "oci");
    bool is_root = strcmp(format, "tar") == 0, for_docker = strcmp(format, "docker") == 0;
    AUTO_IMAGE struct image image = {0};
    if (job->fd < 0 || (!is_root && !for_docker && strcmp(format, "oci") != 0)) {
        err_set(e, &ERR_INVALID, "an export needs a descriptor, and the format oci, docker or tar");
        return NULL;
    }
    if (image_load(&job->store, json_object_get(job->request, "id"), &image, e) < 0)
        return NULL;
    bool whole = image.config.on_host && json_is_true(json_object_get(job->request, "whole"));
    AUTO_FD int host_fd = whole ? dir_open(AT_FDCWD, SUBJECT_HOST) : -1;
    if (whole && host_fd < 0) {
        err_set(e, &ERR_UNSUPPORTED, "the `host` image cannot be read here; daemon.log says why");
        return NULL;
    }
    AUTO_PACKER struct packer packer = {.what = "writing", .fd = &job->fd};
    AUTO_MEMORY_EXPORT struct memory_export memory = {0};
    bool has_memory = json_object_get(job->request, "memory");
    if (has_memory && memory_export_prepare(&memory, job, &image, e) < 0)
        return NULL;
    struct exporting x = {&job->store, &image, &packer, host_fd, has_memory ? &memory : NULL};
    const char *name = json_text_at(job->request, "name", "");
    if ((is_root ? write_root(&x, e) : write_layout(&x, name, for_docker, e)) < 0 ||
        packer_finish(&packer, e) < 0)
        return NULL;
    return json_pack("{s:I}", "size", (json_int_t)packer.size);
}
