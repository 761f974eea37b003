#include "wire/saved_note.h"

#include "base/mem.h"
#include "base/text.h"
#include "wire/msg.h"

#include <string.h>

bool saved_name_is_valid(const char *name)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    return len > 0 && len < SAVED_NAME_SIZE && !name[len] && name[0] != '.' &&
           strcmp(name, SAVED_NOTE) != 0;
}

bool saved_name_is_disk(const char *name)
{
    return text_list_has(slice_str(SAVED_TREE " " SAVED_SKELETON " " SAVED_HOST " " SAVED_INPUTS),
                         ' ', name);
}

const struct saved_file *saved_note_find(const struct saved_note *note, const char *name)
{
    for (size_t i = 0; i < note->file_count; i++)
        if (strcmp(note->files[i].name, name) == 0)
            return &note->files[i];
    return NULL;
}

void saved_note_put(struct buf *m, const struct saved_note *note)
{
    for (size_t i = 0; i < note->grant_count; i++)
        msg_put_str(m, note->grants[i].live ? SF_LIVE : SF_INPUT, note->grants[i].target);
    for (size_t i = 0; i < note->file_count; i++) {
        const struct saved_file *file = &note->files[i];
        AUTO_BUF struct buf entry = {.max = KIB(1)};
        msg_put_str(&entry, SF_NAME, file->name);
        msg_put_u64(&entry, SF_SIZE, file->size);
        if (file->has_sum)
            msg_put(&entry, SF_SUM, slice_of(file->sum.bytes, CHECKSUM_SIZE));
        msg_put(m, SF_FILE, buf_slice(&entry));
    }
    msg_put_u64(m, SF_WALLS, note->walls);
    msg_put_str(m, SF_VERSION, note->version);
    msg_put_str(m, SF_PROCESSOR, note->processor);
    msg_put_u64(m, SF_EMULATED, note->emulated);
    msg_put_u64(m, SF_ROOT, note->root);
    msg_put_u64(m, SF_ONE_ID, note->one_id);
    msg_put_u64(m, SF_REDIRECTS, note->redirects);
    msg_put_u64(m, SF_MEMORY, note->memory);
    msg_put_u64(m, SF_CPUS, note->cpus);
    msg_put_u64(m, SF_DISK, note->disk);
    msg_put_u64(m, SF_SHAPE, note->shape);
    /* Last, so that a note which was cut short lacks it. */
    msg_put_u64(m, SF_FORMAT, SAVED_FORMAT);
}

static bool get_grants(struct slice m, uint8_t tag, struct saved_note *out)
{
    for (struct slice target; msg_next(&m, tag, &target);) {
        if (out->grant_count == ARRAY_LEN(out->grants))
            return false;
        struct saved_grant *grant = &out->grants[out->grant_count++];
        grant->live = tag == SF_LIVE;
        if (!slice_to_str(target, grant->target, sizeof grant->target))
            return false;
    }
    return true;
}

static bool get_files(struct slice m, struct saved_note *out)
{
    for (struct slice entry; msg_next(&m, SF_FILE, &entry);) {
        struct slice sum = msg_get(entry, SF_SUM);
        struct saved_file file = {.size = msg_get_u64(entry, SF_SIZE, 0), .has_sum = sum.len > 0};
        if (out->file_count == ARRAY_LEN(out->files) || (sum.len && sum.len != CHECKSUM_SIZE) ||
            !msg_get_str(entry, SF_NAME, file.name, sizeof file.name) ||
            !saved_name_is_valid(file.name) || saved_note_find(out, file.name))
            return false;
        if (file.has_sum)
            memcpy(file.sum.bytes, sum.ptr, CHECKSUM_SIZE);
        out->files[out->file_count++] = file;
    }
    return true;
}

int saved_note_get(struct slice m, struct saved_note *out, struct err *e)
{
    uint64_t format = msg_get_u64(m, SF_FORMAT, 0), walls = msg_get_u64(m, SF_WALLS, 0);
    if (msg_is_valid(m) && format > SAVED_FORMAT) {
        err_set(e, &ERR_UNSUPPORTED, "the snapshot's memory was saved by a newer hutch");
        return err_remedy(e, "Upgrade hutch, or add --files-only to start from its files alone.");
    }
    *out = (struct saved_note){
        .walls = walls == WALLS_GVISOR ? WALLS_GVISOR : WALLS_MICROVM,
        .emulated = msg_get_u64(m, SF_EMULATED, 0),
        .root = msg_get_u64(m, SF_ROOT, 0),
        .one_id = msg_get_u64(m, SF_ONE_ID, 0),
        .redirects = msg_get_u64(m, SF_REDIRECTS, 0),
        .memory = msg_get_u64(m, SF_MEMORY, 0),
        .cpus = msg_get_u64(m, SF_CPUS, 0),
        .disk = msg_get_u64(m, SF_DISK, 0),
        .shape = msg_get_u64(m, SF_SHAPE, 0),
    };
    if (msg_is_valid(m) && format == SAVED_FORMAT && walls == out->walls &&
        msg_get_str(m, SF_VERSION, out->version, sizeof out->version) &&
        msg_get_str(m, SF_PROCESSOR, out->processor, sizeof out->processor) &&
        get_grants(m, SF_LIVE, out) && get_grants(m, SF_INPUT, out) && get_files(m, out))
        return 0;
    err_set(e, &ERR_BAD_IMAGE, "the snapshot's memory is corrupt: its note cannot be read");
    return err_remedy(e, "Add --files-only to start from its files alone.");
}
