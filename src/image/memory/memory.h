/* memory.h: a snapshot's memory, in an OCI archive of its files. Other tools, and older versions of
 * this one, pass over these members. Users keep such archives, so the format only ever grows.
 *
 *   MEMORY_CONTENTS        {format, image, own_layers, note, layer: {size, sum}, record}
 *   MEMORY_CONTENTS_SUM    its SHA-256, in digits
 *   MEMORY_NOTE            SAVED_NOTE, with a sum for every file. `note` is its SHA-256.
 *   MEMORY_FILES/NAME/...  the pieces of each file that the note lists, but perhaps SAVED_HOST
 *   MEMORY_LAYER/...       the pieces of the snapshot's layer
 *
 * `image` is the digest of the archive's manifest, and `record` is the daemon's. A microVM's layer
 * is its VM_DISK, which lies on the image without its last `own_layers`. gVisor's is a gzipped tar
 * of hutch's own files, which an image never has and a process may have open; it lies on the whole
 * image. So an archive holds none of an overlay's marks for the host's kernel to act on. */
#pragma once

#include "image/bundle.h"
#include "image/job.h"
#include "image/packer.h"
#include "wire/saved_note.h"

#define MEMORY_FOLDER "hutch/"
#define MEMORY_CONTENTS MEMORY_FOLDER "snapshot.json"
#define MEMORY_CONTENTS_SUM MEMORY_FOLDER "snapshot.sha256"
#define MEMORY_NOTE MEMORY_FOLDER "note"
#define MEMORY_FILES MEMORY_FOLDER "memory"
#define MEMORY_LAYER MEMORY_FOLDER "layer"

enum { MEMORY_FORMAT = 1, MEMORY_MAX_CONTENTS = 2 * 1024 * 1024 };

/* Start one zeroed. */
struct memory_export {
    struct saved_note *note;
    json_t *contents;
    bool has_host;
    struct blob_writer own_files;
};

#define AUTO_MEMORY_EXPORT __attribute__((cleanup(memory_export_free)))

/* Reads and checks the subject, so that a fault is an error and not an archive that breaks off. */
int memory_export_prepare(struct memory_export *x, const struct job *job, const struct image *image,
                          struct err *e);
int memory_export_write(struct memory_export *x, const struct digest *manifest, struct packer *p,
                        struct err *e);
void memory_export_free(struct memory_export *x);

bool memory_is_in(const struct bundle *b);
/* Fills ARRIVAL, and returns the IMAGE that lies beneath it, with `memory`. */
json_t *memory_import(const struct bundle *b, struct image *image, struct err *e);
