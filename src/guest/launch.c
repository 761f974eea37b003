#include "guest/launch.h"

#include "base/mem.h"
#include "guest/brand.h"
#include "guest/settings.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <string.h>
#include <unistd.h>

#define USUAL_PATH                                                                                 \
    GUEST_RUNTIME_DIR "/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The kernel refuses an argument of 128 KiB. */
enum { MAX_ARGUMENT = 120 * 1024 };

const char *const *launch_mode_defaults(bool terminal)
{
    static const char *const attended[] = {"TERM=xterm-256color", NULL};
    static const char *const unattended[] = {
        "PAGER=cat",
        "GIT_PAGER=cat",
        "EDITOR=false",
        "GIT_EDITOR=false",
        "GIT_TERMINAL_PROMPT=0",
        "DEBIAN_FRONTEND=noninteractive",
        NULL,
    };
    return terminal ? attended : unattended;
}

static void put_joined(struct parcel *launch, uint8_t tag, const char *prefix, struct slice text)
{
    struct buf *m = &launch->message;
    buf_append_uint(m, 1, tag);
    buf_append_uint(m, 4, strlen(prefix) + text.len + 1);
    buf_append(m, prefix, strlen(prefix));
    buf_append(m, text.ptr, text.len);
    buf_append_uint(m, 1, 0);
}

static void put_text(struct parcel *launch, uint8_t tag, const char *text)
{
    put_joined(launch, tag, text, slice_str(""));
}

static int refuse_nul(struct slice text, const char *what, struct err *e)
{
    return memchr(text.ptr, 0, text.len) ? err_set(e, &ERR_INVALID, "%s holds a NUL", what) : 0;
}

static int put_environment(struct parcel *launch, struct slice message, struct err *e)
{
    for (struct slice entry; msg_next(&message, GF_ENV, &entry);) {
        struct slice value = entry, name;
        if (refuse_nul(entry, "an environment variable", e) < 0)
            return -1;
        if (!slice_split(&value, '=', &name) || !name.len)
            return err_set(e, &ERR_INVALID, "an environment variable is not NAME=VALUE");
        put_joined(launch, LAUNCH_ENV, "", entry);
    }
    return 0;
}

static void find_path(struct slice message, struct slice *path)
{
    for (struct slice entry; msg_next(&message, GF_ENV, &entry);)
        if (slice_skip(&entry, "PATH="))
            *path = entry;
}

/* For the profile that SETTLE writes. */
static void put_copy_of_path(struct parcel *launch, struct slice request)
{
    struct slice path = slice_str(USUAL_PATH);
    find_path(buf_slice(&settings()->hello), &path);
    find_path(request, &path);
    put_joined(launch, LAUNCH_ENV, "HUTCH_PATH=", path);
}

int launch_put_context(struct parcel *launch, struct slice request, const struct user *user,
                       bool terminal, struct err *e)
{
    msg_put(&launch->message, LAUNCH_USER, slice_of(user, sizeof *user));
    msg_put_u64(&launch->message, LAUNCH_TERMINAL, terminal);
    /* gVisor counts a command's first process against root, whose it was before it changed ids. */
    bool is_miscounted = brands_are_used() && getuid() == 0;
    uint64_t most = settings()->max_processes;
    msg_put_u64(&launch->message, LAUNCH_MAX_PROCESSES, most - (most > 1 && is_miscounted));
    msg_put_u64(&launch->message, LAUNCH_OPEN_FILES, settings()->open_files);
    msg_put_u64(&launch->message, LAUNCH_NICENESS, (uint64_t)settings()->niceness);

    put_text(launch, LAUNCH_ENV, "PATH=" USUAL_PATH);
    put_joined(launch, LAUNCH_ENV, "HOME=", slice_str(user->home));
    put_joined(launch, LAUNCH_ENV, "USER=", slice_str(user->name));
    put_joined(launch, LAUNCH_ENV, "LOGNAME=", slice_str(user->name));
    put_joined(launch, LAUNCH_ENV, "SHELL=", slice_str(user->shell));
    put_text(launch, LAUNCH_ENV, "LANG=C.UTF-8");
    for (const char *const *entry = launch_mode_defaults(terminal); *entry; entry++)
        put_text(launch, LAUNCH_ENV, *entry);
    struct slice hello = buf_slice(&settings()->hello), variable;
    while (settings_next_variable_for(user->uid, &hello, &variable))
        put_joined(launch, LAUNCH_ENV, "", variable);
    if (put_environment(launch, buf_slice(&settings()->hello), e) < 0)
        return -1;
    if (settings()->at_home)
        put_copy_of_path(launch, request);
    return put_environment(launch, request, e);
}

int launch_put_cwd(struct parcel *launch, struct slice request, struct err *e)
{
    struct slice cwd = msg_get(request, GF_CWD);
    /* A command that starts elsewhere may want to make that directory itself. */
    bool is_elsewhere = cwd.len && cwd.ptr[0] == '/' && !slice_equals(cwd, settings()->cwd);
    const char *base = is_elsewhere ? settings()->cwd : settings_ensure_cwd();
    if (!cwd.len) {
        put_text(launch, LAUNCH_CWD, base);
        msg_put_u64(&launch->message, LAUNCH_CWD_OPTIONAL, 1);
        return 0;
    }
    AUTO_FREE char *prefix = cwd.ptr[0] == '/' ? mem_strdup("") : mem_format("%s/", base);
    put_joined(launch, LAUNCH_CWD, prefix, cwd);
    return refuse_nul(cwd, "the working directory", e);
}

int launch_put_arguments(struct parcel *launch, struct slice request, struct err *e)
{
    if (!msg_has(request, GF_ARG))
        return err_set(e, &ERR_INVALID, "there is no command to run");
    for (struct slice argument; msg_next(&request, GF_ARG, &argument);) {
        if (refuse_nul(argument, "an argument", e) < 0)
            return -1;
        put_joined(launch, LAUNCH_ARG, "", argument);
    }
    return 0;
}

int launch_put_shell_text(struct parcel *launch, const char *shell, struct slice text,
                          const char *wrapper, struct err *e)
{
    if (refuse_nul(text, "the command", e) < 0)
        return -1;
    if (access(shell, F_OK) < 0) {
        err_set(e, &ERR_UNSUPPORTED, "shell text needs a shell, and the box has no %s", shell);
        return err_remedy(e, "Name the program and its arguments instead: after `--`, or as argv.");
    }
    const char *name = basename(shell);
    put_text(launch, LAUNCH_PROGRAM, shell);
    put_text(launch, LAUNCH_ARG, name);
    put_text(launch, LAUNCH_ARG, "-c");
    put_text(launch, LAUNCH_ARG, "--");
    if (!wrapper && text.len <= MAX_ARGUMENT) {
        put_joined(launch, LAUNCH_ARG, "", text);
        return 0;
    }
    /* A request is at most FRAME_MAX_PAYLOAD, which three pieces hold. */
    put_joined(launch, LAUNCH_ARG, "__hutch_command=$1$2$3; set --; ",
               slice_str(wrapper ? wrapper : "eval \"$__hutch_command\""));
    put_text(launch, LAUNCH_ARG, name);
    for (struct slice piece; text.len;) {
        slice_take(&text, min_u64(text.len, MAX_ARGUMENT), &piece);
        put_joined(launch, LAUNCH_ARG, "", piece);
    }
    return 0;
}
