#include "guest/sudo_request.h"

#include "base/mem.h"
#include "base/text.h"
#include "guest/user.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USAGE "Usage: sudo [-EHiknSsv] [-u USER] [VAR=value]... [--] COMMAND [ARG]..."

struct options {
    const char *user;
    bool keep_env, set_home, login, shell, may_omit_command;
    char **variables; /* up to command; "--" and options may be among them */
    char **command;
};

static char letter_of_long_option(struct slice name)
{
    static const struct {
        const char *name;
        char letter;
    } known[] = {
        {"--user", 'u'},  {"--preserve-env", 'E'},    {"--set-home", 'H'},
        {"--stdin", 'S'}, {"--non-interactive", 'n'}, {"--login", 'i'},
        {"--shell", 's'}, {"--reset-timestamp", 'k'}, {"--validate", 'v'},
    };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (slice_equals(name, known[i].name))
            return known[i].letter;
    return 0;
}

/* No password is ever asked for, so -n and -S change nothing. */
static bool set_flag(struct options *o, char letter)
{
    o->keep_env |= letter == 'E';
    o->set_home |= letter == 'H';
    o->login |= letter == 'i';
    o->shell |= letter == 's';
    o->may_omit_command |= letter == 'v' || letter == 'k';
    return letter && strchr("EHisvknS", letter);
}

static int refuse_option(const char *option, struct err *e)
{
    err_set(e, &ERR_USAGE, "the option %s is not supported in a box", option);
    return err_remedy(e, USAGE);
}

/* Takes the value from the option's own word, or else from the next. */
static int set_user(struct options *o, const char *attached, struct err *e)
{
    o->user = attached ? attached : *o->command;
    if (!o->user || !*o->user) {
        err_set(e, &ERR_USAGE, "-u needs a user");
        return err_remedy(e, USAGE);
    }
    o->command += !attached;
    o->user += o->user[0] == '#' && o->user[1];
    return 0;
}

static int take_option(struct options *o, const char *word, struct err *e)
{
    if (word[1] == '-') {
        const char *value = strchr(word, '=');
        char letter = letter_of_long_option(slice_of(word, strcspn(word, "=")));
        if (letter == 'u')
            return set_user(o, value ? value + 1 : NULL, e);
        return !value && set_flag(o, letter) ? 0 : refuse_option(word, e);
    }
    for (const char *letter = word + 1; *letter; letter++) {
        if (*letter == 'u')
            return set_user(o, letter[1] ? letter + 1 : NULL, e);
        if (!set_flag(o, *letter))
            return refuse_option((char[]){'-', *letter, '\0'}, e);
    }
    return 0;
}

static bool is_assignment(const char *word)
{
    size_t name_len = strcspn(word, "=/");
    return word[0] != '-' && name_len && word[name_len] == '=';
}

static int parse(char **argv, struct options *o, struct err *e)
{
    *o = (struct options){.user = "0", .variables = argv + 1, .command = argv + 1};
    for (bool options_ended = false; *o->command;) {
        const char *word = *o->command;
        bool is_option = !options_ended && word[0] == '-' && word[1];
        if (!is_option && !is_assignment(word))
            break;
        o->command++;
        if (strcmp(word, "--") == 0)
            options_ended = true;
        else if (is_option && take_option(o, word, e) < 0)
            return -1;
    }
    if (*o->command || o->login || o->shell || o->may_omit_command)
        return 0;
    err_set(e, &ERR_USAGE, "no command was given");
    return err_remedy(e, USAGE);
}

static bool starts_with_any(const char *entry, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(entry, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool is_passed_on(const struct options *o, const char *entry)
{
    static const char *const harmless[] = {
        "TERM=", "COLORTERM=", "LANG=", "LANGUAGE=", "LC_", "TZ=", "DISPLAY=", NULL};
    static const char *const identity[] = {"USER=", "LOGNAME=", NULL};
    static const char *const home[] = {"HOME=", NULL};
    if (!o->keep_env || o->login)
        return starts_with_any(entry, harmless);
    return entry[0] != '=' && strchr(entry, '=') && !starts_with_any(entry, identity) &&
           !(o->set_home && starts_with_any(entry, home));
}

static void put_variable(struct buf *m, char *owned_entry)
{
    msg_put_str(m, GF_ENV, owned_entry);
    free(owned_entry);
}

static void put_environment(const struct options *o, struct buf *m)
{
    for (char **entry = environ; *entry; entry++)
        if (is_passed_on(o, *entry))
            msg_put_str(m, GF_ENV, *entry);
    AUTO_FREE char *uid = mem_format("%u", getuid());
    struct user caller;
    struct err ignored;
    if (user_find(slice_str(uid), &caller, &ignored) == 0)
        put_variable(m, mem_format("SUDO_USER=%s", caller.name));
    put_variable(m, mem_format("SUDO_UID=%s", uid));
    put_variable(m, mem_format("SUDO_GID=%u", getgid()));
    for (char **word = o->variables; word < o->command; word++)
        if (is_assignment(*word))
            msg_put_str(m, GF_ENV, *word);
}

/* As with sudo elsewhere, the words stay words, but the shell expands $NAME in them. */
static void put_words_as_shell_text(char **words, struct buf *m)
{
    AUTO_BUF struct buf text = {.max = m->max};
    for (; *words; words++) {
        for (const char *c = *words; *c; c++) {
            if (*c == '\n')
                buf_printf(&text, "'\n'");
            else if (isascii(*c) && !isalnum(*c) && !strchr("_-$", *c))
                buf_printf(&text, "\\%c", *c);
            else
                buf_append(&text, c, 1);
        }
        buf_printf(&text, **words ? " " : "'' ");
    }
    m->overflowed |= text.overflowed;
    msg_put_str(m, GF_ARG, "-c");
    msg_put(m, GF_ARG, buf_slice(&text));
}

static int put_shell(const struct options *o, struct buf *m, struct err *e)
{
    struct user target;
    if (user_find(slice_str(o->user), &target, e) < 0)
        return -1;
    const char *callers = getenv("SHELL");
    msg_put_str(m, GF_ARG, o->login || !callers || !*callers ? target.shell : callers);
    if (o->login) {
        msg_put_str(m, GF_ARG, "-l");
        msg_put_str(m, GF_CWD, target.home);
    }
    if (*o->command)
        put_words_as_shell_text(o->command, m);
    return 0;
}

int sudo_request_build(char **argv, struct buf *message, struct err *e)
{
    struct options o;
    if (parse(argv, &o, e) < 0)
        return -1;
    msg_put_str(message, GF_USER, o.user);
    msg_put_u64(message, GF_PID, (uint64_t)getpid());
    put_environment(&o, message);
    if (o.login || o.shell) {
        if (put_shell(&o, message, e) < 0)
            return -1;
    } else {
        for (char **word = o.command; *word; word++)
            msg_put_str(message, GF_ARG, *word);
    }
    if (message->overflowed)
        return err_set(e, &ERR_TOO_LARGE, "the arguments and environment are too large");
    return 0;
}
