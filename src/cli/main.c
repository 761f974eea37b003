/* hutch: the command-line client of the API in docs/openapi.yaml. */
#include "base/text.h"
#include "cli/access/remote.h"
#include "cli/command.h"
#include "cli/complete.h"
#include "cli/print.h"
#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Otherwise a socket could take one of their numbers and receive a box's output. */
static bool open_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

/* For a command line that could not be parsed. */
static bool mentions_json(char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--json") == 0)
            return true;
    return false;
}

/* These are about this machine's daemon or files. The daemon itself refuses what a key may not do.
 */
static int check_remote(const struct command *command, struct err *e)
{
    static const char *const local[] = {"agent",       "daemon", "doctor",   "env",
                                        "image build", "kernel", "selftest", "serve"};
    if (!remote_is_chosen() || command == &COMMAND_HELP)
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(local); i++) {
        if (text_starts_with(command->name, local[i])) {
            err_set(e, &ERR_UNSUPPORTED,
                    "`hutch %s` works on this machine only, but HUTCH_URL is set", command->name);
            return err_remedy(e, "Unset it, or run this on the daemon's machine.");
        }
    }
    return remote_prepare(e);
}

static int run_command(const struct args *args, struct err *e)
{
    if (args_has(args, OPT_HELP)) {
        command_print_help(args->command);
        return 0;
    }
    if (check_remote(args->command, e) < 0)
        return -1;
    AUTO_CONN struct conn conn = CONN_INIT;
    return args->command->run(args, &conn, e);
}

static bool asks_help(const char *word)
{
    return word && (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0);
}

static int dispatch(char *const *words, bool *json, struct err *e)
{
    const char *name = *words ? *words++ : "help";
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        printf("hutch %s\n", HUTCH_VERSION);
        return 0;
    }
    if (strcmp(name, "--complete") == 0)
        return complete(words);
    const struct command *command = asks_help(name) ? &COMMAND_HELP : command_find(name, e);
    if (command && command->actions && !asks_help(*words))
        command = command_find_action(command, *words++, e);
    __attribute__((cleanup(args_free))) struct args args = {0};
    if (!command || args_parse(command, words, &args, e) < 0)
        return -1;
    *json = args_has(&args, OPT_JSON);
    return run_command(&args, e);
}

int main(int argc, char **argv)
{
    if (argc < 1 || !open_standard_descriptors())
        return EXIT_HUTCH_FAILED;
    /* Each of our lines is then one write, which other writers cannot split. */
    setvbuf(stderr, NULL, _IOLBF, 0);

    struct err e = {0};
    bool json = mentions_json(argv + 1);
    int status = dispatch(argv + 1, &json, &e);
    if (status >= 0 && print_flush(&e) == 0)
        return status;
    if (e.kind == &ERR_OUTPUT && e.errnum == EPIPE)
        terminal_restore_and_die(SIGPIPE);
    print_error(&e);
    if (json) {
        AUTO_JSON json_t *error = json_from_err(&e);
        print_json(error);
    }
    return EXIT_HUTCH_FAILED;
}
