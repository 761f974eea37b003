/* No microVM's disk makes a walk of it crash or go on for ever. A disk is far larger than an input,
 * so each five bytes of that change one byte in a block that a sound disk uses. Works in TMPDIR. */
#include "fuzz.h"
#include "yard.h"

#include "base/clock.h"
#include "image/folder.h"
#include "image/place.h"

#include <sys/mman.h>
#include <unistd.h>

enum { BLOCK = 1024, BLOCKS = 2048 };

/* Without checksums, at which nearly every change would stop. */
static const char RECIPE[] =
    "PATH=$PATH:/usr/sbin:/sbin; mkdir -p top/upper/moved top/upper/opaque/d; cd top/upper\n"
    "echo text >f; ln f hard; ln -s f short; ln -s $(printf %099d 0) long; cd ../..\n"
    "mkfs.ext4 -q -b 1024 -N 32 -O ^metadata_csum,^resize_inode -d top disk 2M\n"
    "b=$(debugfs -R 'bmap upper 0' disk)\n"
    "printf '%s\\n' 'cd upper' 'mknod gone c 0 0' 'ea_set f user.a b' "
    "'ea_set moved trusted.overlay.redirect /outside' 'ea_set opaque trusted.overlay.opaque y' |"
    "debugfs -w -f - disk; dd if=disk of=copy bs=1k skip=$b count=1\n"
    "printf '%s\\n' jo \"jw -b $b copy\" \"jw -r $b\" \"jw -b $b copy\" jc | debugfs -w -f - disk";

static uint8_t *disk_bytes;
static size_t used[BLOCKS], used_count;
static int disk_fd;

static void prepare(void)
{
    AUTO_FREE char *path = yard_make();
    AUTO_FREE char *script = mem_format("set -e; cd '%s'; (%s) >/dev/null 2>&1", path, RECIPE);
    // NOLINTNEXTLINE(cert-env33-c): the script is the recipe above
    must(system(script) == 0 && (disk_fd = openat(yard, "disk", O_RDWR)) >= 0);
    disk_bytes = mmap(NULL, BLOCK * BLOCKS, PROT_READ | PROT_WRITE, MAP_SHARED, disk_fd, 0);
    must(disk_bytes != MAP_FAILED);
    for (size_t i = 0; i < BLOCKS; i++)
        if (memcmp(disk_bytes + i * BLOCK, (uint8_t[BLOCK]){0}, BLOCK) != 0)
            used[used_count++] = i;
}

static void flip(struct slice input)
{
    for (uint64_t change; slice_take_uint(&input, 5, &change);)
        disk_bytes[used[(change >> 24) % used_count] * BLOCK + (change >> 8) % BLOCK] ^= change;
}

// NOLINTNEXTLINE(misc-no-recursion): PLACE_MAX_DEPTH bounds it
static int walk(const struct folder *f, int depth, struct err *e)
{
    for (size_t i = 0; i < f->names.count && depth < PLACE_MAX_DEPTH; i++) {
        const char *name = f->names.entries[i]->d_name;
        assert(*name && !strchr(name, '/') && strcmp(name, "..") != 0);
        struct sighting s;
        char bytes[PATH_MAX];
        AUTO_FOLDER struct folder inner = FOLDER_INIT;
        AUTO_READING struct reading r = READING_INIT;
        AUTO_BUF struct buf xattrs = {0};
        if (folder_sight(f, f->names.entries[i], "", &s, e) < 0 ||
            (S_ISLNK(s.st.st_mode) && sighting_read_link(&s, "", bytes, e) < 0) ||
            (S_ISREG(s.st.st_mode) &&
             (reading_open(&r, &s, "", e) < 0 || reading_xattrs(&r, &xattrs, e) < 0 ||
              reading_next(&r, bytes, sizeof bytes, e) < 0)) ||
            (S_ISDIR(s.st.st_mode) &&
             (folder_open(f, &s, -1, "", &inner, e) < 0 || walk(&inner, depth + 1, e) < 0)))
            return -1;
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (yard < 0)
        prepare();
    flip(slice_of(data, size));
    struct err e;
    AUTO_EXT4 struct ext4 *disk = ext4_open(disk_fd, (struct ext4_limits){500, SECONDS(2)}, &e);
    const struct folder_roots roots = {disk, yard, -1};
    AUTO_FOLDER struct folder top = FOLDER_INIT;
    if (!disk || folder_open_top(&roots, -1, -1, &top, &e) < 0 || walk(&top, 0, &e) < 0)
        assert(size >= 5 && (e.kind == &ERR_BAD_DISK || e.kind == &ERR_TOO_LARGE));
    flip(slice_of(data, size));
    return 0;
}
