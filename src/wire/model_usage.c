/* Values are known by their path from the top, so that nothing the model was made to say, and no
 * echo of the request, can pass for a count. */
#include "wire/model_usage.h"

#include "base/mem.h"

#include <string.h>

enum { MODE_UNSURE, MODE_DOCUMENT, MODE_LINE_START, MODE_DATA, MODE_OTHER_LINE };
enum { INPUT, OUTPUT, READ, WRITE, READ_AMONG_INPUT, WRITE_AMONG_INPUT, LONG_AMONG_WRITE };

static const uint64_t MOST_TOKENS = UINT64_C(1) << 40;
static const char DATA[] = "data:";

static const struct {
    const char *path;
    int count;
} COUNTS[] = {
    {"input_tokens", INPUT},
    {"prompt_tokens", INPUT},
    {"output_tokens", OUTPUT},
    {"completion_tokens", OUTPUT},
    {"cache_read_input_tokens", READ},
    {"cache_creation_input_tokens", WRITE},
    {"cache_creation/ephemeral_1h_input_tokens", LONG_AMONG_WRITE},
    {"prompt_tokens_details/cached_tokens", READ_AMONG_INPUT},
    {"prompt_tokens_details/cache_write_tokens", WRITE_AMONG_INPUT},
    {"input_tokens_details/cached_tokens", READ_AMONG_INPUT},
    {"input_tokens_details/cache_write_tokens", WRITE_AMONG_INPUT},
    {"input_tokens_details/cache_write_tokens_details/ttl_12h_tokens", LONG_AMONG_WRITE},
};

static void keep(struct model_usage_event *ev, uint8_t byte)
{
    if (ev->text_len < sizeof ev->text)
        ev->text[ev->text_len++] = (char)(byte >= ' ' && byte <= '~' ? byte : '?');
}

static struct slice text_of(const struct model_usage_event *ev)
{
    return slice_of(ev->text, ev->text_len);
}

/* Of the current value, within the message or response that an event carries. */
static struct slice path_of(const struct model_usage *usage)
{
    const struct model_usage_event *ev = &usage->event;
    struct slice path =
        slice_of(ev->path, ev->depth <= MODEL_USAGE_DEPTH ? ev->path_ends[ev->depth] : 0);
    if (usage->mode != MODE_DOCUMENT && !slice_skip(&path, "/message"))
        slice_skip(&path, "/response");
    return path;
}

/* The longest path that matters fits, and so do five keys as they are kept. */
static void name_member(struct model_usage_event *ev, struct slice key)
{
    enum { LONGEST_KEY = sizeof ev->path / MODEL_USAGE_DEPTH - 1 };
    if (ev->depth == 0 || ev->depth > MODEL_USAGE_DEPTH)
        return;
    if (key.len > LONGEST_KEY || memchr(key.ptr, '/', key.len))
        key = slice_str("?");
    size_t at = ev->path_ends[ev->depth - 1];
    ev->path[at] = '/';
    memcpy(ev->path + at + 1, key.ptr, key.len);
    ev->path_ends[ev->depth] = at + 1 + key.len;
}

static void end_string(struct model_usage *usage)
{
    struct model_usage_event *ev = &usage->event;
    ev->in_string = false;
    if (!ev->after_colon)
        return;
    if (slice_equals(path_of(usage), "/model") && !usage->model[0])
        slice_to_str(text_of(ev), usage->model, sizeof usage->model);
    else if (ev->depth == 1 && slice_equals(path_of(usage), "/type"))
        slice_to_str(text_of(ev), ev->type, sizeof ev->type);
}

/* Counts in a stream are totals so far, and some servers send 0 for those that are unchanged. */
static void end_word(struct model_usage *usage)
{
    struct model_usage_event *ev = &usage->event;
    ev->in_word = false;
    struct slice path = path_of(usage);
    if (slice_equals(text_of(ev), "DONE") && !ev->after_colon && usage->mode == MODE_DATA)
        usage->is_over = true;
    if (!ev->after_colon || !slice_skip(&path, "/usage/") || slice_equals(text_of(ev), "null"))
        return;
    for (size_t i = 0; i < ARRAY_LEN(COUNTS); i++) {
        int which = COUNTS[i].count;
        uint64_t count = 0;
        if (!slice_equals(path, COUNTS[i].path))
            continue;
        usage->is_garbled |= !slice_to_u64(text_of(ev), &count) || count > MOST_TOKENS;
        usage->counts[which] = max_u64(usage->counts[which], min_u64(count, MOST_TOKENS));
        usage->has_input |= which == INPUT;
        ev->has_output |= which == OUTPUT;
    }
}

static void end_event(struct model_usage *usage)
{
    static const char *const last[] = {"message_stop", "response.completed", "response.incomplete",
                                       "response.failed"};
    struct model_usage_event *ev = &usage->event;
    /* Its count of output is only a beginning. */
    usage->has_output |= ev->has_output && strcmp(ev->type, "message_start") != 0;
    usage->is_garbled |= strcmp(ev->type, "error") == 0;
    usage->is_over |= usage->mode == MODE_DOCUMENT;
    for (size_t i = 0; i < ARRAY_LEN(last); i++)
        usage->is_over |= strcmp(ev->type, last[i]) == 0;
    *ev = (struct model_usage_event){0};
}

static void scan_structure(struct model_usage *usage, uint8_t byte)
{
    struct model_usage_event *ev = &usage->event;
    if (byte == '"') {
        ev->in_string = true;
        ev->text_len = 0;
        return;
    }
    if (byte == ':') {
        name_member(ev, text_of(ev));
    } else if (byte == '{' || byte == '[') {
        ev->depth++;
        name_member(ev, slice_str("?"));
    } else if ((byte == '}' || byte == ']') && ev->depth && --ev->depth == 0) {
        end_event(usage);
    }
    ev->after_colon = byte == ':';
}

static void scan(struct model_usage *usage, uint8_t byte)
{
    struct model_usage_event *ev = &usage->event;
    if (ev->in_string) {
        bool ends = byte == '"' && !ev->in_escape;
        ev->in_escape = byte == '\\' && !ev->in_escape;
        if (ends)
            end_string(usage);
        else
            keep(ev, byte);
        return;
    }
    bool is_structure = byte && strchr("\":,{}[]", byte);
    if (!is_structure && byte > ' ') {
        ev->text_len = ev->in_word ? ev->text_len : 0;
        ev->in_word = true;
        keep(ev, byte);
        return;
    }
    if (ev->in_word)
        end_word(usage);
    if (is_structure)
        scan_structure(usage, byte);
}

static void scan_line(struct model_usage *usage, uint8_t byte)
{
    if (byte == '\n' || byte == '\r') {
        /* An event that a line break has torn is dropped. */
        if (usage->event.in_string)
            usage->event = (struct model_usage_event){0};
        if (usage->mode == MODE_DATA)
            scan(usage, ' ');
        usage->mode = MODE_LINE_START;
        usage->line_at = 0;
    } else if (usage->mode == MODE_DATA) {
        scan(usage, byte);
    } else if (usage->mode != MODE_LINE_START || byte != (uint8_t)DATA[usage->line_at++]) {
        usage->mode = MODE_OTHER_LINE;
    } else if (usage->line_at == strlen(DATA)) {
        usage->mode = MODE_DATA;
    }
}

void model_usage_feed(struct model_usage *usage, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len && !usage->is_over; i++) {
        uint8_t byte = bytes.ptr[i];
        if (usage->mode == MODE_UNSURE && byte > ' ')
            usage->mode = byte == '{' ? MODE_DOCUMENT : MODE_LINE_START;
        if (usage->mode == MODE_DOCUMENT)
            scan(usage, byte);
        else if (usage->mode != MODE_UNSURE)
            scan_line(usage, byte);
    }
}

void model_usage_end(struct model_usage *usage)
{
    usage->is_over |= usage->event.depth == 0;
}

bool model_usage_tokens(const struct model_usage *usage, bool has_output, struct model_tokens *out)
{
    const uint64_t *counts = usage->counts;
    uint64_t written = min_u64(counts[WRITE_AMONG_INPUT], counts[INPUT]);
    uint64_t read = min_u64(counts[READ_AMONG_INPUT], counts[INPUT] - written);
    uint64_t all_written = max_u64(counts[WRITE], written);
    *out = (struct model_tokens){
        .input = counts[INPUT] - written - read,
        .output = counts[OUTPUT],
        .cache_read = max_u64(counts[READ], read),
        .cache_write = all_written - min_u64(counts[LONG_AMONG_WRITE], all_written),
        .cache_write_long = counts[LONG_AMONG_WRITE],
    };
    return usage->is_over && !usage->is_garbled && usage->has_input &&
           (usage->has_output || !has_output);
}
