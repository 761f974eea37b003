#include "image/memory/memory.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "image/layer.h"
#include "image/memory/pieces.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define OWN_FILES "own"
#define MAX_DISK GIB(4096)
#define MAX_OWN_FILES GIB(1)

enum { MAX_CPUS = 1024, MAX_OWN_NAMES = 100000 };

struct arrival {
    struct bundle bundle;
    struct store store; /* with the ids that the memory needs */
    int fd;
    json_t *contents;
    struct saved_note note;
    uint64_t allowed;
};

bool memory_is_in(const struct bundle *b)
{
    return bundle_has_beneath(b, MEMORY_FOLDER);
}

static int damaged(const char *member, struct err *e)
{
    return err_set(e, &ERR_BAD_IMAGE, "%s does not match its checksum", member);
}

static int read_contents(struct arrival *a, const struct image *image, struct err *e)
{
    AUTO_BUF struct buf text = {.max = MEMORY_MAX_CONTENTS}, sum = {.max = KIB(1)};
    if (bundle_read(&a->bundle, MEMORY_CONTENTS, &text, e) < 0 ||
        bundle_read(&a->bundle, MEMORY_CONTENTS_SUM, &sum, e) < 0)
        return -1;
    if (!slice_equals(buf_slice(&sum), digest_bytes(buf_slice(&text)).hex))
        return damaged(MEMORY_CONTENTS, e);
    if (!(a->contents = document_parse(buf_slice(&text), MEMORY_CONTENTS, e)))
        return -1;
    if (json_integer_at(a->contents, "format") != MEMORY_FORMAT) {
        err_set(e, &ERR_UNSUPPORTED, "its memory was exported by a newer hutch");
        return err_remedy(e, "Upgrade hutch, or add --files-only to import its files alone.");
    }
    if (strcmp(json_text_at(a->contents, "image", ""), digest_text(&image->id).text) != 0)
        return err_set(e, &ERR_BAD_IMAGE, "its memory belongs to other files than it has");
    if (!json_is_object(json_object_get(a->contents, "record")))
        return err_set(e, &ERR_BAD_IMAGE, MEMORY_CONTENTS " has no record");
    return 0;
}

static bool is_possible(const struct saved_note *note)
{
    if (note->cpus == 0 || note->cpus > MAX_CPUS || note->memory > MAX_DISK ||
        note->disk > MAX_DISK || note->file_count == 0)
        return false;
    for (size_t i = 0; i < note->file_count; i++) {
        const struct saved_file *file = &note->files[i];
        bool is_disk = saved_name_is_disk(file->name);
        /* gVisor's memory can hold files too. */
        uint64_t most = is_disk ? GIB(256) : 2 * note->memory + note->disk + GIB(1);
        if (!file->has_sum || file->size > most || (is_disk && note->walls != WALLS_MICROVM))
            return false;
    }
    return true;
}

static int read_note(struct arrival *a, struct err *e)
{
    AUTO_BUF struct buf m = {.max = SAVED_MAX_NOTE};
    if (bundle_read(&a->bundle, MEMORY_NOTE, &m, e) < 0)
        return -1;
    struct digest found = digest_bytes(buf_slice(&m));
    if (strcmp(json_text_at(a->contents, "note", ""), digest_text(&found).text) != 0)
        return damaged(MEMORY_NOTE, e);
    if (saved_note_get(buf_slice(&m), &a->note, e) < 0)
        return -1;
    return is_possible(&a->note)
               ? 0
               : err_set(e, &ERR_BAD_IMAGE, MEMORY_NOTE " describes an impossible machine");
}

/* Returns the new file, open. */
static int take_file(struct arrival *a, const char *folder, int dir_fd, const char *name,
                     uint64_t size, const char *sum, struct err *e)
{
    AUTO_FD int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct checksum found;
    if (fd < 0)
        return store_error(e, "write the snapshot's memory");
    if (pieces_read(&a->bundle, folder, fd, size, &a->allowed, e) < 0)
        return -1;
    if (checksum_of_file(fd, &found) < 0 ||
        traits_set_time(fd, (struct timespec){.tv_sec = SAVED_MTIME}) < 0)
        return store_error(e, "check the snapshot's memory");
    return strcmp(checksum_format(found).text, sum) == 0 ? fd_take(&fd) : damaged(folder, e);
}

static int take_memory(struct arrival *a, struct err *e)
{
    AUTO_FD int dir_fd = dir_make_path(a->fd, ARRIVAL_MEMORY, 0700);
    for (size_t i = 0; dir_fd >= 0 && i < a->note.file_count; i++) {
        const struct saved_file *file = &a->note.files[i];
        AUTO_FREE char *folder = mem_format(MEMORY_FILES "/%s", file->name);
        if (strcmp(file->name, SAVED_HOST) == 0 && !pieces_exist(&a->bundle, folder))
            continue;
        AUTO_FD int fd = take_file(a, folder, dir_fd, file->name, file->size,
                                   checksum_format(file->sum).text, e);
        if (fd < 0)
            return -1;
    }
    /* Written anew, so that the launcher reads none of the archive's own bytes. */
    AUTO_BUF struct buf m = {.max = SAVED_MAX_NOTE};
    saved_note_put(&m, &a->note);
    if (dir_fd < 0 || file_create(dir_fd, SAVED_NOTE, 0600, buf_slice(&m)) < 0)
        return store_error(e, "write the snapshot's memory");
    return 0;
}

static int unpack_own_files(struct arrival *a, int fd, uint64_t size, int layer_fd, struct err *e)
{
    AUTO_FD int top_fd = dir_make_path(layer_fd, ARRIVAL_UPPER, 0700);
    struct stat top = {.st_mode = S_IFDIR | 0755, .st_mtim.tv_sec = clock_wall_ms() / 1000};
    if (top_fd < 0 || traits_apply(top_fd, NULL, &top, a->store.ids) < 0)
        return store_error(e, "write the snapshot's layer");
    struct layer_target target = {&a->store, top_fd, .entries = MAX_OWN_NAMES,
                                  .bytes = MAX_OWN_FILES};
    struct inflow_options options = {.what = "unpacking hutch's files", .size = size};
    AUTO_INFLOW struct inflow *in = inflow_open(fd, &options, e);
    AUTO_MEMBERS struct members members = {0};
    return !in || members_open(&members, in, e) < 0 ? -1 : layer_apply(&target, &members, e);
}

static int take_layer(struct arrival *a, struct err *e)
{
    const json_t *layer = json_object_get(a->contents, "layer");
    uint64_t size = (uint64_t)json_integer_at(layer, "size");
    bool is_disk = a->note.walls == WALLS_MICROVM;
    if (size == 0 || size > (is_disk ? a->note.disk : MAX_OWN_FILES))
        return err_set(e, &ERR_BAD_IMAGE, MEMORY_LAYER " has an impossible size");
    AUTO_FD int layer_fd = dir_make_path(a->fd, ARRIVAL_LAYER, 0755);
    if (layer_fd < 0)
        return store_error(e, "write the snapshot's layer");
    AUTO_FD int fd =
        take_file(a, MEMORY_LAYER, is_disk ? layer_fd : a->fd, is_disk ? VM_DISK : OWN_FILES, size,
                  json_text_at(layer, "sum", ""), e);
    if (fd < 0 || is_disk)
        return fd < 0 ? -1 : 0;
    return unpack_own_files(a, fd, size, layer_fd, e);
}

/* The disk has what its box changed, so the image beneath it must not. */
static json_t *unpack_beneath(const struct arrival *a, struct image *image, struct err *e)
{
    uint64_t own_layers = (uint64_t)json_integer_at(a->contents, "own_layers");
    if (a->note.walls != WALLS_MICROVM)
        return image_unpack(&a->store, image, e);
    if (own_layers > min_u64(image->manifest.layer_count, 1)) {
        err_set(e, &ERR_BAD_IMAGE, MEMORY_CONTENTS " has an impossible number of layers");
        return NULL;
    }
    json_t *document = image->config.document, *history = json_object_get(document, "history");
    json_array_remove(history, json_array_size(history) - 1);
    if (own_layers)
        json_array_remove(json_object_get(json_object_get(document, "rootfs"), "diff_ids"),
                          --image->manifest.layer_count);
    AUTO_BUF struct buf text = {.max = 2 * (size_t)MANIFEST_MAX_SIZE};
    AUTO_IMAGE struct image beneath = {0};
    json_write(&text, document);
    if (image_compose(&a->store, buf_slice(&text), &image->manifest, &beneath, e) < 0)
        return NULL;
    return image_unpack(&a->store, &beneath, e);
}

static json_t *take_all(struct arrival *a, struct image *image, struct err *e)
{
    if (read_contents(a, image, e) < 0 || read_note(a, e) < 0)
        return NULL;
    /* A box has subordinate ids only if its tree has. */
    if (a->note.one_id && a->store.ids == IMAGE_IDS_SUBORDINATE)
        a->store.ids = IMAGE_IDS_SINGLE;
    if (take_memory(a, e) < 0 || take_layer(a, e) < 0)
        return NULL;
    json_t *result = unpack_beneath(a, image, e);
    if (result)
        json_object_set(result, "memory", json_object_get(a->contents, "record"));
    return result;
}

json_t *memory_import(const struct bundle *b, struct image *image, struct err *e)
{
    AUTO_FD int fd = dir_open(AT_FDCWD, ARRIVAL);
    struct stat archive;
    if (fd < 0 || fstat(b->fd, &archive) < 0) {
        err_sys(e, "make room for the snapshot's memory");
        return NULL;
    }
    AUTO_FREE struct arrival *a = mem_zalloc(sizeof *a);
    a->bundle = *b;
    a->store = *b->store;
    a->fd = fd;
    a->allowed = inflow_allowance((uint64_t)archive.st_size);
    json_t *result = take_all(a, image, e);
    json_decref(a->contents);
    if (!result && e->kind == &ERR_BAD_IMAGE)
        err_remedy(e, "Export it again, or add --files-only to import its files alone.");
    return result;
}
