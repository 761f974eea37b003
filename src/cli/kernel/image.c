/* Recognising a kernel: a bzImage, as in Linux's Documentation/x86/boot.rst, or an ELF file. */
#include "cli/kernel/kernel.h"

#include "base/fd.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    SECTOR = 512,
    AT_SETUP_SECTORS = 0x1f1,
    AT_MAGIC = 0x202,
    AT_VERSION_TEXT = 0x20e,
    AT_LOAD_FLAGS = 0x236,
    AT_PAYLOAD = 0x248,
    AT_PAYLOAD_LENGTH = 0x24c,
    HAS_64_BIT_ENTRY = 1,
    NOTE_PVH_ENTRY = 18,
};

/* Empty unless all of it is there. */
static struct slice part(struct slice whole, uint64_t offset, uint64_t length)
{
    struct slice out;
    return slice_take(&whole, offset, &out) && slice_take(&whole, length, &out) ? out
                                                                                : slice_str("");
}

static bool read_at(struct slice whole, uint64_t offset, void *out, size_t size)
{
    struct slice bytes = part(whole, offset, size);
    memcpy(out, bytes.ptr, bytes.len);
    return bytes.len == size;
}

static uint32_t number_at(struct slice whole, uint64_t offset, size_t width)
{
    uint32_t number = 0;
    read_at(whole, offset, &number, width);
    return number;
}

static bool read_elf_header(struct slice file, Elf64_Ehdr *out)
{
    return read_at(file, 0, out, sizeof *out) && memcmp(out->e_ident, ELFMAG, SELFMAG) == 0 &&
           out->e_ident[EI_CLASS] == ELFCLASS64 && out->e_machine == EM_X86_64;
}

struct slice kernel_elf_section(struct slice file, const char *name)
{
    Elf64_Ehdr head;
    Elf64_Shdr names, section;
    if (!read_elf_header(file, &head))
        return slice_str("");
    struct slice table = part(file, head.e_shoff, head.e_shnum * sizeof section);
    if (!read_at(table, head.e_shstrndx * sizeof names, &names, sizeof names))
        return slice_str("");
    for (size_t i = 0; read_at(table, i * sizeof section, &section, sizeof section); i++) {
        struct slice found =
            part(part(file, names.sh_offset, names.sh_size), section.sh_name, strlen(name) + 1);
        if (found.len && memcmp(found.ptr, name, found.len) == 0)
            return part(file, section.sh_offset, section.sh_size);
    }
    return slice_str("");
}

static bool notes_have_pvh_entry(struct slice notes)
{
    Elf64_Nhdr note;
    for (uint64_t at = 0; read_at(notes, at, &note, sizeof note);
         at += sizeof note + (note.n_namesz + 3ULL) / 4 * 4 + (note.n_descsz + 3ULL) / 4 * 4)
        if (note.n_type == NOTE_PVH_ENTRY && slice_equals(part(notes, at + sizeof note, 3), "Xen"))
            return true;
    return false;
}

/* And none of its segments is cut short. */
static bool has_pvh_entry(struct slice file)
{
    Elf64_Ehdr head;
    Elf64_Phdr segment;
    if (!read_elf_header(file, &head))
        return false;
    bool found = false;
    struct slice table = part(file, head.e_phoff, head.e_phnum * sizeof segment);
    for (size_t i = 0; read_at(table, i * sizeof segment, &segment, sizeof segment); i++) {
        struct slice content = part(file, segment.p_offset, segment.p_filesz);
        if (content.len != segment.p_filesz)
            return false;
        found = found || (segment.p_type == PT_NOTE && notes_have_pvh_entry(content));
    }
    return found;
}

static bool take_release(struct slice text, char release[KERNEL_RELEASE_SIZE])
{
    size_t length = 0;
    while (length < text.len && isgraph(text.ptr[length]))
        length++;
    return length > 0 && isdigit(*text.ptr) &&
           slice_to_str(slice_of(text.ptr, length), release, KERNEL_RELEASE_SIZE);
}

static bool find_banner(struct slice rest, char release[KERNEL_RELEASE_SIZE])
{
    static const char banner[] = "Linux version ";
    for (const uint8_t *at; (at = memmem(rest.ptr, rest.len, banner, strlen(banner)));) {
        slice_take(&rest, (size_t)(at - rest.ptr) + strlen(banner), &(struct slice){0});
        if (take_release(rest, release))
            return true;
    }
    return false;
}

/* Returns why it will not do, or NULL. */
static const char *examine_bzimage(struct buf *image, char release[KERNEL_RELEASE_SIZE])
{
    struct slice file = buf_slice(image);
    if (!(number_at(file, AT_LOAD_FLAGS, 2) & HAS_64_BIT_ENTRY))
        return "is not a kernel for x86-64";
    uint64_t start = (number_at(file, AT_SETUP_SECTORS, 1) + 1ULL) * SECTOR;
    struct slice payload =
        part(file, start + number_at(file, AT_PAYLOAD, 4), number_at(file, AT_PAYLOAD_LENGTH, 4));
    struct slice version =
        part(file, SECTOR + number_at(file, AT_VERSION_TEXT, 2), KERNEL_RELEASE_SIZE);
    if (payload.len < 4 || !take_release(version, release))
        return "is cut short or damaged";
    /* Its size follows, which only gzip takes for its own. */
    payload.len -= *payload.ptr == 0x1f ? 0 : 4;
    AUTO_BUF struct buf elf = {.max = KERNEL_MAX_FILE};
    struct err e;
    int unpacked = kernel_decompress(payload, &elf, &e);
    if (unpacked < 0 && e.kind != &ERR_UNSUPPORTED)
        return "is cut short or damaged";
    /* Otherwise it unpacks itself, at each boot. */
    if (unpacked == 1 && has_pvh_entry(buf_slice(&elf))) {
        struct buf packed = *image;
        *image = elf;
        elf = packed;
    }
    return NULL;
}

static const char *examine(struct buf *image, char release[KERNEL_RELEASE_SIZE])
{
    struct slice file = buf_slice(image);
    if (slice_equals(part(file, AT_MAGIC, 4), "HdrS"))
        return examine_bzimage(image, release);
    if (!read_elf_header(file, &(Elf64_Ehdr){0}) || !find_banner(file, release))
        return "is not a Linux kernel for x86-64";
    return has_pvh_entry(file) ? NULL : "is cut short, or has no PVH entry";
}

int kernel_image_read(const char *path, const char *what, struct buf *image,
                      char release[KERNEL_RELEASE_SIZE], struct err *e)
{
    struct stat st;
    const char *fault = NULL;
    if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
        fault = "is not a regular file";
    else if (file_read(AT_FDCWD, path, image) == 0)
        fault = examine(image, release);
    else if (errno == ENOBUFS)
        fault = "is too large for a kernel";
    else
        return err_file(e, "cannot read %s", what);
    if (!fault)
        return 0;
    err_set(e, &ERR_INVALID, "%s %s", what, fault);
    return err_remedy(e, "Name a bzImage, a vmlinux built with CONFIG_PVH=y, or a kernel's .deb; "
                         "or none, for the distribution's.");
}
