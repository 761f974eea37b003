#include "cli/options.h"

#include "base/mem.h"
#include "cli/values.h"

#include <string.h>

const struct option_spec OPTIONS[OPTION_COUNT] = {
    [OPT_DETACH] = {"--detach", 'd', .help = "Start it in the background and print its id"},
    [OPT_TTY] = {"--tty", 't', .help = "Give the command a terminal of its own"},
    [OPT_INTERACTIVE] = {"--interactive", 'i',
                         .help = "Keep a background command's stdin open for `attach`"},
    [OPT_COMMAND] = {"--command", 'c', "TEXT", value_bytes, "Run this shell text in place of CMD"},
    [OPT_SHELL] = {"--shell", 0, "NAME", value_name,
                   "Run in this persistent shell, which keeps cd and export"},
    [OPT_TIMEOUT] = {"--timeout", 0, "DURATION", value_duration,
                     "End the command after this long, with status 124"},
    [OPT_USER] = {"--user", 'u', "USER", value_text,
                  "A name, uid or uid:gid; the box needs --root"},
    [OPT_CWD] = {"--cwd", 'w', "DIR", value_bytes, "Start in this directory (/workspace)"},
    [OPT_ENV] = {"--env", 'e', "KEY[=VALUE]", value_variable,
                 "Set a variable, or copy yours; repeatable"},
    [OPT_ALL] = {"--all", 'a', .help = "Include those that have ended"},
    [OPT_FOLLOW] = {"--follow", 'f', .help = "Keep printing as more arrives"},
    [OPT_STDOUT_OFFSET] = {"--stdout-offset", 0, "N", value_count, "Start stdout at this byte"},
    [OPT_STDERR_OFFSET] = {"--stderr-offset", 0, "N", value_count, "Start stderr at this byte"},
    [OPT_SIGNAL] = {"--signal", 's', "SIGNAL", value_signal,
                    "Send this signal instead, such as TERM or 15"},
    [OPT_WITH_LABEL] = {"--label", 0, "KEY[=VALUE]", value_selector,
                        "Select by label; if repeated, all must match"},
    [OPT_WITH_SESSION] = {"--session", 0, "NAME", value_text, "Select by session"},
    [OPT_WITH_WORKFLOW] = {"--workflow", 0, "NAME", value_text, "Select by workflow"},
    [OPT_WITH_TYPE] = {"--type", 0, "TYPE", value_text, "Select by type, such as network.denied"},
    [OPT_FORCE] = {"--force", 'f', .help = "Delete it even if changes or its --out would be lost"},
    [OPT_NEW_TTL] = {"--ttl", 0, "DURATION", value_duration, "End the box this long from now"},
    [OPT_COLLECT] = {"--out", 0, "DIR", value_bytes, "Write the box's kept /out here instead"},
    [OPT_OLD_SECRET] = {"--secret", 0, "NAME[@HOST]", value_secret_or_name,
                        "Withdraw this secret, or just from HOST; repeatable"},
    [OPT_BOX] = {"--box", 0, "ID", value_text, "Ask about this box's policy as it is now"},
    [OPT_METHOD] = {"--method", 0, "METHOD", value_name,
                    "Ask about a request with this method (GET)"},
    [OPT_PATH] = {"--path", 0, "PATH", value_bytes, "Ask about a request for this path (/)"},
    [OPT_ADDRESS] = {"--address", 0, "IP", value_text,
                     "Suppose that the name resolves to this address"},
    [OPT_STRICT] = {"--strict", .help = "Exit with 1 if there is a warning"},
    [OPT_FIX] = {"--fix", .help = "Install the AppArmor profile that Ubuntu asks for"},
    [OPT_MODULES] = {"--modules", 0, "DIR", value_text,
                     "The kernel's modules: a directory, or a .deb"},
    [OPT_COUNT] = {"--count", 'n', "N", value_count, "Make this many (1)"},
    [OPT_TO_DISK] = {"--to-disk", .help = "Also write it to disk, so that it uses no memory"},
    [OPT_STAT] = {"--stat", .help = "List the changed files in place of the patch"},
    [OPT_MERGE] = {"--merge", .help = "Merge three-way where you changed a file too"},
    [OPT_RUNNABLE] = {"--allow-runnable",
                      .help = "Also take files that run by themselves, such as hooks"},
    [OPT_SKIP_RUNNABLE] = {"--skip-runnable",
                           .help = "Take the rest, and leave those files in the box"},
    [OPT_TAG] = {"--tag", 't', "NAME", value_text, "Name the image"},
    [OPT_DOCKERFILE] = {"--file", 'f', "FILE", value_bytes, "The Dockerfile (DIR/Dockerfile)"},
    [OPT_BUILD_ARG] = {"--build-arg", 0, "KEY[=VALUE]", value_variable, "Set an ARG; repeatable"},
    [OPT_TARGET] = {"--target", 0, "STAGE", value_text, "Stop after this stage"},
    [OPT_NO_CACHE] = {"--no-cache", .help = "Run every step again"},
    [OPT_FORMAT] = {"--format", 0, "FORMAT", value_name, "oci, docker or tar, a plain root (oci)"},
    [OPT_WHOLE] = {"--whole", .help = "Include this machine's /usr, if it is based on `host`"},
    [OPT_PLAIN_HTTP] = {"--plain-http", .help = "Use no TLS, although the registry is not local"},
    [OPT_QUIET] = {"--quiet", 'q', .help = "Show no progress"},
    [OPT_VERSION] = {"--version", 0, "N", value_count, "This version instead of the latest"},
    [OPT_IF_VERSION] = {"--if-version", 0, "N", value_count,
                        "Only if the latest version is N; 0 if there is no such file"},
    [OPT_PURGE] = {"--purge", .help = "Also erase every earlier version"},
    [OPT_REMOVED] = {"--all", 'a', .help = "Include those that were removed"},
    [OPT_HTTP] = {"--http", .help = "Serve over HTTP on loopback, in place of stdio"},
    [OPT_SERVED_BOX] = {"--box", 0, "ID", value_text, "Serve this box instead of a new one"},
    [OPT_ENTRYPOINT] = {"--entrypoint", .help = "Start the image's ENTRYPOINT and CMD"},
    [OPT_JSON] = {"--json", .help = "Print JSON"},
    [OPT_HELP] = {"--help", 'h', .help = "Show this help"},

    [OPT_IN] = {"--in", 0, "PATH", value_bytes, "Show PATH read-only at /in/NAME; repeatable"},
    [OPT_OUT] = {"--out", 0, "DIR", value_bytes, "Copy what is left in /out to DIR at the end"},
    [OPT_PROJECT] = {"--project", 0, "DIR", value_bytes,
                     "A private copy of DIR at /workspace, for `diff` and `apply`"},
    [OPT_SHOW] = {"--show", 0, "PATH", value_bytes,
                  "Reveal a hidden file of the project, such as .env; repeatable"},
    [OPT_TOOLCHAIN] = {"--toolchain", 0, "auto|DIR", value_bytes,
                       "Compilers and runtimes from your home; repeatable"},
    [OPT_MOUNT] = {"--mount", 0, "SRC:DST[:rw]", value_bytes,
                   "A live mount, read-only unless :rw; repeatable"},
    [OPT_ALLOW] = {"--allow", 0, "RULE", value_bytes,
                   "Let it reach HOST[:PORT], *.DOMAIN or @PRESET; repeatable"},
    [OPT_SECRET] = {"--secret", 0, "NAME@HOST", value_secret,
                    "Use your variable NAME towards HOST[:PORT], unseen by the box"},
    [OPT_CA] = {"--ca", 0, "FILE", value_bytes,
                "Also trust these PEM certificates for servers; repeatable"},
    [OPT_POLICY] = {"--policy", 0, "FILE", value_bytes, "Take profiles from this policy file"},
    [OPT_PROFILE] = {"--profile", 0, "NAME", value_text,
                     "The policy profile (default, or the file's only one)"},
    [OPT_CPUS] = {"--cpus", 0, "N", value_millicpus, "CPUs, such as 0.5 (2)"},
    [OPT_MEMORY] = {"--memory", 0, "SIZE", value_size, "Memory (2G)"},
    [OPT_DISK] = {"--disk", 0, "SIZE", value_size, "Writable space (16G)"},
    [OPT_DISK_IN_MEMORY] = {"--disk-in-memory",
                            .help = "Keep the box's files in memory, within its limit"},
    [OPT_PIDS] = {"--pids", 0, "N", value_count, "Processes and threads (1024)"},
    [OPT_TTL] = {"--ttl", 0, "DURATION", value_duration, "Time to live (create: 1h; run: 24h)"},
    [OPT_PERSISTENT] = {"--persistent", .help = "No time limit, and its files survive a reboot"},
    [OPT_IDLE] = {"--idle", 0, "DURATION", value_duration,
                  "Pause it after this long unused; the next call wakes it"},
    [OPT_ROOT] = {"--root", .help = "Let sudo and --user root work"},
    [OPT_NAME] = {"--name", 0, "NAME", value_name, "A name to use in place of the id"},
    [OPT_SESSION] = {"--session", 0, "NAME", value_text, "The session that it belongs to (its id)"},
    [OPT_WORKFLOW] = {"--workflow", 0, "NAME", value_text,
                      "The workflow that it belongs to (default)"},
    [OPT_LABEL] = {"--label", 0, "KEY=VALUE", value_label, "A label to select it by; repeatable"},
    [OPT_IMAGE] = {"--image", 0, "NAME", value_text, "An image or a snapshot (host)"},
    [OPT_FILES_ONLY] = {"--files-only", .help = "Leave a snapshot's memory and processes out"},
    [OPT_ISOLATION] = {"--isolation", 0, "TIER", value_text,
                       "container, gvisor, microvm or strongest (container)"},
    [OPT_EMULATE] = {"--emulate",
                     .help = "Let a microvm run without KVM: slow, and for tests only"},
};

static const struct {
    const char *name, *remedy;
} UNAVAILABLE[] = {
    {"--budget", "Bound the box with --ttl, --cpus and --memory."},
    {"--listen", "Use the Unix socket, hutch.sock in HUTCH_HOME."},
    {"--mcp-config", "Leave it out."},
    {"--on-behalf-of", "Leave it out."},
};

bool option_is_unavailable(const char *name, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(UNAVAILABLE); i++) {
        if (strcmp(name, UNAVAILABLE[i].name) == 0) {
            err_set(e, &ERR_UNSUPPORTED, "%s is not available in this version", name);
            err_remedy(e, "%s", UNAVAILABLE[i].remedy);
            return true;
        }
    }
    return false;
}
