#include "policy/yaml_advice.h"

#include "base/mem.h"

#include <string.h>

/* YAML ends a line at these, and most editors do not. */
static const char *const HIDDEN_BREAKS[] = {"\xc2\x85", "\u2028", "\u2029"};

static bool starts_with(struct slice text, size_t offset, const char *start)
{
    return text.len - offset >= strlen(start) &&
           memcmp(text.ptr + offset, start, strlen(start)) == 0;
}

static void advance(yaml_mark_t *mark, uint8_t byte)
{
    if (byte == '\n')
        *mark = (yaml_mark_t){.line = mark->line + 1};
    else if ((byte & 0xc0) != 0x80)
        mark->column++;
}

static yaml_mark_t mark_of(struct slice text, size_t offset)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < min_u64(offset, text.len); i++)
        advance(&mark, text.ptr[i]);
    return mark;
}

static char char_at(struct slice text, yaml_mark_t wanted)
{
    yaml_mark_t mark = {0};
    for (size_t i = 0; i < text.len; advance(&mark, text.ptr[i++]))
        if (mark.line == wanted.line && mark.column == wanted.column &&
            (text.ptr[i] & 0xc0) != 0x80)
            return (char)text.ptr[i];
    return '\0';
}

static int refuse_tab(struct err *e)
{
    err_set(e, &ERR_INVALID, "YAML does not allow a tab here");
    return err_remedy(e, "Replace the tab with spaces.");
}

static int refuse_encoding(const char *problem, struct err *e)
{
    err_set(e, &ERR_INVALID, "%s", problem);
    return err_remedy(e, "Save the file as plain UTF-8 text, with LF or CRLF line ends.");
}

static bool is_hidden_break(struct slice text, size_t offset)
{
    for (size_t i = 0; i < ARRAY_LEN(HIDDEN_BREAKS); i++)
        if (starts_with(text, offset, HIDDEN_BREAKS[i]))
            return true;
    return text.ptr[offset] == '\r' && !starts_with(text, offset, "\r\n");
}

int yaml_advice_screen(struct slice text, yaml_mark_t *at, struct err *e)
{
    *at = (yaml_mark_t){0};
    if (starts_with(text, 0, "\xff\xfe") || starts_with(text, 0, "\xfe\xff"))
        return refuse_encoding("this is UTF-16", e);
    bool in_indent = true;
    for (size_t i = 0; i < text.len; advance(at, text.ptr[i++])) {
        if (in_indent && text.ptr[i] == '\t')
            return refuse_tab(e);
        if (starts_with(text, i, "\xc2\xa0") && (in_indent || strchr(":-", text.ptr[i - 1]))) {
            err_set(e, &ERR_INVALID, "this is a non-breaking space, which YAML takes for a letter");
            return err_remedy(e, "Replace it with an ordinary space.");
        }
        if (is_hidden_break(text, i))
            return refuse_encoding("this character ends a line, though editors may hide that", e);
        in_indent = text.ptr[i] == '\n' || (in_indent && text.ptr[i] == ' ');
    }
    return 0;
}

int yaml_advice_quote(char sign, struct err *e)
{
    err_set(e, &ERR_INVALID, "a value that starts with '%c' needs quotes", sign);
    if (sign == '@')
        return err_remedy(e, "Put it in double quotes, as in \"@pip\".");
    if (sign == '*')
        return err_remedy(e, "Put it in double quotes, as in \"*.example.com\". YAML's aliases are "
                             "not supported: share settings with `extends`.");
    return err_remedy(e, "Put it in double quotes.");
}

int yaml_advice_explain(const yaml_parser_t *parser, struct slice text, yaml_mark_t *at,
                        struct err *e)
{
    const char *problem = parser->problem ? parser->problem : "this is not YAML";
    if (parser->error == YAML_READER_ERROR) {
        *at = mark_of(text, parser->problem_offset);
        return refuse_encoding(problem, e);
    }
    bool in_token = parser->error == YAML_SCANNER_ERROR && parser->context;
    char first = (char)(in_token ? char_at(text, parser->context_mark) : '\0');
    if (first && strchr("@*`%", first)) {
        *at = parser->context_mark;
        if (first == '`') {
            err_set(e, &ERR_INVALID, "a backtick is Markdown, not YAML");
            return err_remedy(e, "Remove the ``` lines and the backticks round a value.");
        }
        return yaml_advice_quote(first, e);
    }
    *at = parser->problem_mark;
    if (char_at(text, *at) == '\t')
        return refuse_tab(e);
    if (parser->context)
        err_set(e, &ERR_INVALID, "%s %s that starts on line %zu", problem, parser->context,
                parser->context_mark.line + 1);
    else
        err_set(e, &ERR_INVALID, "%s", problem);
    return err_remedy(e, "Check the indentation, the space after each ':', and that every quote "
                         "and bracket is closed. Put a value in quotes if it holds punctuation.");
}
