#include "cli/command.h"
#include "base/fd.h"
#include "base/home.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/fields.h"
#include "cli/kernel/kernel.h"
#include "cli/print.h"
#include "wire/saved.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static json_t *list_modules(int home_fd)
{
    json_t *names = json_array();
    struct dirent **entries = NULL;
    int count = scandirat(home_fd, HOME_KERNEL "/" KERNEL_MODULES, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *dash = strchr(entries[i]->d_name, '-');
        if (dash)
            json_array_append_new(names, json_stringn(dash + 1, strcspn(dash + 1, ".")));
        free(entries[i]);
    }
    free(entries);
    return names;
}

json_t *kernel_describe(struct err *e)
{
    struct home home;
    if (home_open(NULL, &home, e) < 0)
        return NULL;
    AUTO_FD int home_fd = home.fd;
    AUTO_FD int image = openat(home_fd, HOME_KERNEL "/" KERNEL_IMAGE, O_RDONLY | O_CLOEXEC);
    AUTO_BUF struct buf line = {.max = KERNEL_RELEASE_SIZE + 1};
    char magic[SELFMAG] = "";
    struct stat st;
    if (image < 0 || fstat(image, &st) < 0 || read(image, magic, sizeof magic) < 0 ||
        file_read(home_fd, HOME_KERNEL "/" KERNEL_RELEASE, &line) < 0) {
        if (errno == ENOENT)
            err_set(e, &ERR_NO_KERNEL, "microVMs have no kernel yet");
        else
            err_set(e, &ERR_NO_KERNEL, "cannot read the microVMs' kernel: %m");
        return NULL;
    }
    line.len = text_without_line_end(buf_slice(&line)).len;
    json_t *kernel = json_pack("{s:s,s:s,s:I,s:o}", "release", buf_str(&line), "format",
                               memcmp(magic, ELFMAG, SELFMAG) == 0 ? "vmlinux" : "bzImage", "size",
                               (json_int_t)st.st_size, "modules", list_modules(home_fd));
    if (!kernel)
        err_set(e, &ERR_NO_KERNEL, "the microVMs' kernel is damaged");
    return kernel;
}

static int show(const struct args *args, struct conn *conn, struct err *e)
{
    (void)conn;
    AUTO_JSON json_t *kernel = kernel_describe(e);
    if (!kernel)
        return -1;
    if (args_has(args, OPT_JSON)) {
        print_json(kernel);
        return 0;
    }
    const json_t *modules = json_object_get(kernel, "modules");
    AUTO_BUF struct buf names = {.max = KIB(64)};
    for (size_t i = 0; i < json_array_size(modules); i++)
        buf_printf(&names, " %s", json_string_value(json_array_get(modules, i)));
    print_line("Linux %s (%s, %s)", field_text(kernel, "release"), field_text(kernel, "format"),
               units_size((uint64_t)json_integer_at(kernel, "size")).text);
    print_line("modules:%s", names.len ? buf_str(&names) : " none");
    return 0;
}

static int prepare(const struct args *args, struct conn *conn, struct err *e)
{
    if (!args->operands[0] && args_has(args, OPT_MODULES))
        return args_misused(args, e, "--modules needs the FILE of its kernel");
    if (kernel_prepare(args->operands[0], args_text(args, OPT_MODULES), e) < 0)
        return -1;
    return show(args, conn, e);
}

static const struct command PREPARE = {
    .name = "kernel prepare",
    .usage = "[FILE] [OPTIONS]",
    .summary = "Choose the kernel that new microVMs boot",
    .details =
        "With no FILE, apt fetches the distribution's current kernel, which is not installed. The\n"
        "first microVM does that by itself; run it again to get security updates. FILE is a\n"
        "kernel's .deb, a bzImage, or a vmlinux with a PVH entry. Running boxes keep theirs.",
    .examples = "hutch kernel prepare\n"
                "hutch kernel prepare linux/arch/x86/boot/bzImage --modules linux",
    .options = OPTION(OPT_MODULES) | OPTION(OPT_JSON),
    .max_operands = 1,
    .run = prepare,
};

static const struct command SHOW = {
    .name = "kernel show",
    .usage = "[OPTIONS]",
    .summary = "Print the kernel's release, and its modules in the order of loading",
    .examples = "hutch kernel show --json",
    .options = OPTION(OPT_JSON),
    .run = show,
};

const struct command COMMAND_KERNEL = {
    .name = "kernel",
    .usage = "prepare|show ...",
    .summary = "Choose or show the kernel of microVMs",
    .examples = "hutch kernel prepare\n"
                "hutch kernel show",
    .actions = (const struct command *const[]){&PREPARE, &SHOW, NULL},
};
