#include "daemon/core/command.h"

#include "base/mem.h"
#include "daemon/core/fields.h"
#include "wire/frame.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <ctype.h>
#include <string.h>

enum { ROOM_FOR_NUMBER = 64 };

int command_put_terminal(const json_t *size, const char *prefix, struct buf *message, struct err *e)
{
    struct fields f = fields_of(size, prefix, "rows cols", e);
    uint64_t rows = 0, cols = 0;
    fields_uint(&f, "rows", 1, UINT16_MAX, &rows);
    fields_uint(&f, "cols", 1, UINT16_MAX, &cols);
    if (!rows || !cols)
        fields_refuse(&f, rows ? "cols" : "rows", "given");
    msg_put_u64(message, GF_ROWS, rows);
    msg_put_u64(message, GF_COLS, cols);
    return fields_finish(&f);
}

static void append_cut(struct buf *out, struct slice bytes)
{
    buf_append(out, bytes.ptr, min_u64(bytes.len, out->max - out->len));
}

static void append_quoted(struct buf *out, struct slice word)
{
    bool plain = word.len > 0;
    for (size_t i = 0; plain && i < word.len; i++)
        plain = isalnum(word.ptr[i]) || strchr("_-+=.,:/@%", word.ptr[i]);
    append_cut(out, slice_str(plain ? "" : "'"));
    for (bool more = true; more;) {
        struct slice part;
        more = slice_split(&word, '\'', &part);
        append_cut(out, part);
        append_cut(out, slice_str(more ? "'\\''" : plain ? "" : "'"));
    }
}

static json_t *summarise(struct slice fields)
{
    AUTO_BUF struct buf text = {.max = COMMAND_SUMMARY_CUT};
    append_cut(&text, msg_get(fields, GF_COMMAND));
    for (struct slice word; msg_next(&fields, GF_ARG, &word);) {
        append_cut(&text, slice_str(text.len ? " " : ""));
        append_quoted(&text, word);
    }
    return json_lossy(buf_slice(&text));
}

static void read_program(struct fields *f, struct buf *m)
{
    const json_t *argv = fields_array(f, "argv", FRAME_MAX_PAYLOAD);
    const json_t *text = fields_get(f, "command");
    const char *shell = NULL;
    bool fresh = false;
    fields_name(f, "shell", &shell);
    fields_bool(f, "fresh_shell", &fresh);
    if (fresh && !shell)
        fields_refuse(f, "fresh_shell", "used with shell");
    if (!argv == !text || (argv && json_array_size(argv) == 0))
        fields_refuse(f, "argv", "an array with a program in it, or else command must be given");
    if (shell && !text)
        fields_refuse(f, "shell", "used with command, not with argv");
    for (size_t i = 0; i < json_array_size(argv); i++)
        fields_put_text(f, "argv", json_array_get(argv, i), m, GF_ARG);
    fields_put_text(f, "command", text, m, GF_COMMAND);
    if (shell)
        msg_put_str(m, GF_SHELL, shell);
    if (fresh)
        msg_put_u64(m, GF_FRESH, true);
}

static void read_streams(struct fields *f, struct command *out)
{
    const json_t *input = fields_get(f, "stdin");
    out->has_input = input && !json_is_boolean(input);
    if (out->has_input)
        fields_bytes(f, "stdin", input, &out->input);
    const json_t *tty = fields_object(f, "tty");
    if (tty && command_put_terminal(tty, "tty.", &out->fields, f->e) < 0)
        f->failed = true;
    out->tty = tty;
    out->stdin_open = out->tty || out->has_input || json_is_true(input);
    bool lossless = false;
    fields_bool(f, "lossless", &lossless);
    msg_put_u64(&out->fields, GF_STDIN, out->stdin_open);
    msg_put_u64(&out->fields, GF_LOSSLESS, lossless);
}

int command_parse(const json_t *request, const char *prefix, struct command *out, struct err *e)
{
    *out = (struct command){.fields = {.max = FRAME_MAX_PAYLOAD - ROOM_FOR_NUMBER},
                            .input = {.max = MIB(2)}};
    struct fields f =
        fields_of(request, prefix,
                  "argv command shell fresh_shell user cwd env timeout stdin tty lossless tag", e);
    read_program(&f, &out->fields);
    read_streams(&f, out);
    const char *user = NULL, *tag = NULL;
    fields_string(&f, "tag", COMMAND_MAX_TAG, &tag);
    fields_string(&f, "user", 64, &user);
    if (user)
        msg_put_str(&out->fields, GF_USER, user);
    fields_put_text(&f, "cwd", fields_get(&f, "cwd"), &out->fields, GF_CWD);
    fields_put_env(&f, &out->fields);
    fields_duration(&f, "timeout", &out->timeout);
    if (out->timeout)
        msg_put_u64(&out->fields, GF_TIMEOUT, (uint64_t)out->timeout);
    if (fields_finish(&f) < 0)
        return -1;
    if (out->fields.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "a command and its environment can be at most 256 KiB");
    out->summary = summarise(buf_slice(&out->fields));
    out->request = json_incref((json_t *)request);
    out->user = user ? json_string(user) : NULL;
    out->tag = tag ? json_string(tag) : NULL;
    return 0;
}

void command_free(struct command *command)
{
    buf_free(&command->fields);
    buf_free(&command->input);
    json_decref(command->summary);
    json_decref(command->request);
    json_decref(command->user);
    json_decref(command->tag);
    *command = (struct command){0};
}
