#include "image/memory/memory.h"

#include "base/fd.h"
#include "image/difference.h"
#include "image/link.h"
#include "image/memory/pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void memory_export_free(struct memory_export *x)
{
    mem_drop(&x->note);
    json_decrefp(&x->contents);
    blob_drop(&x->own_files);
}

static int open_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static int open_layer(const struct memory_export *x)
{
    return x->note->walls == WALLS_MICROVM ? open_in(SUBJECT_LAYER, VM_DISK)
                                           : fcntl(x->own_files.fd, F_DUPFD_CLOEXEC, 0);
}

static int describe(int fd, struct saved_file *out, struct err *e)
{
    struct stat st;
    if (link_progress("checking the memory", 0, 0, e) < 0)
        return -1;
    if (fd < 0 || fstat(fd, &st) < 0 || checksum_of_file(fd, &out->sum) < 0)
        return err_set(e, &ERR_IO, "cannot read the snapshot's file `%s`: %m", out->name);
    out->size = (uint64_t)st.st_size;
    out->has_sum = true;
    return 0;
}

static int check_file(const struct memory_export *x, struct saved_file *file, struct err *e)
{
    if (strcmp(file->name, SAVED_HOST) == 0 && file->has_sum && !x->has_host)
        return 0;
    const struct saved_file noted = *file;
    AUTO_FD int fd = open_in(SUBJECT_MEMORY, file->name);
    if (describe(fd, file, e) < 0)
        return -1;
    if (file->size == noted.size && (!noted.has_sum || checksum_equals(&file->sum, &noted.sum)))
        return 0;
    return err_set(e, &ERR_BAD_IMAGE, "the snapshot's memory is corrupt: its file `%s` has changed",
                   file->name);
}

static int pack_own_files(struct memory_export *x, const struct store *store, struct err *e)
{
    AUTO_PACKER struct packer packer = {.what = "packing hutch's files", .gzipped = &x->own_files};
    const struct difference how = {.owners_lost = x->note->one_id, .only_own = true};
    if (blob_begin(&x->own_files, store, e) < 0 || difference_pack(&packer, &how, e) < 0)
        return -1;
    return packer_finish(&packer, e);
}

static int prepare(struct memory_export *x, const struct job *job, const struct image *image,
                   struct err *e)
{
    AUTO_BUF struct buf stored = {.max = SAVED_MAX_NOTE};
    if (file_read(AT_FDCWD, SUBJECT_MEMORY "/" SAVED_NOTE, &stored) < 0)
        return err_set(e, &ERR_IO, "cannot read the snapshot's memory: %m");
    x->note = mem_zalloc(sizeof *x->note);
    x->has_host = json_is_true(json_object_get(job->request, "whole"));
    if (saved_note_get(buf_slice(&stored), x->note, e) < 0 ||
        (x->note->walls == WALLS_GVISOR && pack_own_files(x, &job->store, e) < 0))
        return -1;
    for (size_t i = 0; i < x->note->file_count; i++)
        if (check_file(x, &x->note->files[i], e) < 0)
            return -1;
    struct saved_file layer = {.name = "layer"};
    AUTO_FD int fd = open_layer(x);
    if (describe(fd, &layer, e) < 0)
        return -1;
    const json_t *asked = json_object_get(job->request, "memory");
    json_int_t own_layers =
        (json_int_t)image->manifest.layer_count - json_integer_at(asked, "layers_beneath");
    x->contents =
        json_pack("{s:i,s:I,s:{s:I,s:s},s:O}", "format", MEMORY_FORMAT, "own_layers", own_layers,
                  "layer", "size", (json_int_t)layer.size, "sum", checksum_format(layer.sum).text,
                  "record", json_object_get(asked, "record"));
    return x->contents ? 0 : err_set(e, &ERR_INVALID, "the request lacks the snapshot's record");
}

int memory_export_prepare(struct memory_export *x, const struct job *job, const struct image *image,
                          struct err *e)
{
    if (prepare(x, job, image, e) == 0)
        return 0;
    return e->kind == &ERR_DISK_FULL ? -1
                                     : err_remedy(e, "Add --files-only to export its files alone.");
}

static int write_small(struct packer *p, const char *path, struct slice content, struct err *e)
{
    return packer_member(p, (struct tar_entry){.type = TAR_FILE, .path = path, .mode = 0644},
                         content, e);
}

static int write_documents(struct memory_export *x, const struct digest *manifest, struct packer *p,
                           struct err *e)
{
    AUTO_BUF struct buf note = {.max = SAVED_MAX_NOTE}, text = {.max = MEMORY_MAX_CONTENTS};
    saved_note_put(&note, x->note);
    struct digest of_note = digest_bytes(buf_slice(&note));
    json_object_set_new(x->contents, "note", json_string(digest_text(&of_note).text));
    json_object_set_new(x->contents, "image", json_string(digest_text(manifest).text));
    json_write(&text, x->contents);
    if (text.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "the snapshot's record is too large for an archive");
    if (write_small(p, MEMORY_CONTENTS, buf_slice(&text), e) < 0 ||
        write_small(p, MEMORY_CONTENTS_SUM, slice_str(digest_bytes(buf_slice(&text)).hex), e) < 0)
        return -1;
    return write_small(p, MEMORY_NOTE, buf_slice(&note), e);
}

int memory_export_write(struct memory_export *x, const struct digest *manifest, struct packer *p,
                        struct err *e)
{
    size_t left = BUNDLE_MAX_MEMBERS - 2 * MANIFEST_MAX_LAYERS;
    if (write_documents(x, manifest, p, e) < 0)
        return -1;
    for (size_t i = 0; i < x->note->file_count; i++) {
        const struct saved_file *file = &x->note->files[i];
        if (strcmp(file->name, SAVED_HOST) == 0 && !x->has_host)
            continue;
        AUTO_FD int fd = open_in(SUBJECT_MEMORY, file->name);
        AUTO_FREE char *folder = mem_format(MEMORY_FILES "/%s", file->name);
        if (pieces_write(p, folder, fd, file->size, &left, e) < 0)
            return -1;
    }
    AUTO_FD int fd = open_layer(x);
    uint64_t size = (uint64_t)json_integer_at(json_object_get(x->contents, "layer"), "size");
    return pieces_write(p, MEMORY_LAYER, fd, size, &left, e);
}
