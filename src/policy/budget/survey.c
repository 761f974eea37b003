/* Whatever is not known to cost only tokens at the standard price is refused, so that a new feature
 * of an API is no way round a cap. */
#include "policy/budget/survey.h"

#include "base/mem.h"
#include "base/text.h"

#include <string.h>

enum {
    MOST_DEPTH = 16,
    /* Allowances, in tokens, for what the server adds or expands. */
    FOR_TOOLS = 1024,
    FOR_DEFINED_TOOL = 8192,
    FOR_ANTHROPIC_IMAGE = 8192,
    FOR_OPENAI_IMAGE = 50000,
};

#define OPENAI_MEMBERS                                                                             \
    "model stream stream_options temperature top_p top_logprobs tools tool_choice metadata store " \
    "parallel_tool_calls user safety_identifier service_tier prompt_cache_key "                    \
    "prompt_cache_retention prompt_cache_options "

static const char *const MEMBERS[] = {
    [ENDPOINT_MESSAGES] = "model max_tokens messages system stream temperature top_p top_k tools "
                          "tool_choice thinking metadata stop_sequences service_tier speed "
                          "inference_geo cache_control output_config output_format diagnostics "
                          "context_management",
    [ENDPOINT_CHAT] = OPENAI_MEMBERS "messages max_tokens max_completion_tokens n stop seed "
                                     "logprobs logit_bias frequency_penalty presence_penalty "
                                     "functions function_call response_format reasoning_effort "
                                     "verbosity",
    [ENDPOINT_RESPONSES] = OPENAI_MEMBERS "input instructions max_output_tokens max_tool_calls "
                                          "include reasoning text truncation background "
                                          "previous_response_id conversation client_metadata",
    [ENDPOINT_EMBEDDINGS] = "model input dimensions encoding_format user",
};

static const char TEXT_BLOCKS[] =
    "message text input_text output_text refusal thinking redacted_thinking tool_use tool_result "
    "search_result reasoning reasoning_text summary_text function_call function_call_output "
    "custom_tool_call custom_tool_call_output local_shell_call local_shell_call_output shell_call "
    "shell_call_output apply_patch_call apply_patch_call_output computer_call computer_call_output "
    "tool_search_call tool_search_output additional_tools configuration_update";

static bool is_among(const char *word, const char *list)
{
    return text_list_has(slice_str(list), ' ', word);
}

static int refuse(struct survey *s, const char *kind, const char *name)
{
    err_set(s->e, &ERR_INVALID, "the cost of %s `%.80s` has no known bound", kind, name);
    return err_remedy(s->e, "Leave it out of the request.");
}

static void note_caching(struct survey *s, const json_t *holder)
{
    const json_t *control = member(holder, "cache_control");
    s->caches |= control != NULL;
    s->caches_long |= !is_among(word_at(control, "ttl", "5m"), "5m");
}

/* Whether the provider defines it, but the client runs it. */
static bool is_defined_client_tool(const json_t *tool, const char *type)
{
    static const char *const families[] = {"bash_2", "text_editor_2", "memory_2", "computer_"};
    for (size_t i = 0; i < ARRAY_LEN(families); i++)
        if (text_starts_with(type, families[i]))
            return true;
    if (is_among(type, "tool_search"))
        return is_among(word_at(tool, "execution", "server"), "client");
    if (is_among(type, "shell"))
        return is_among(word_at(member(tool, "environment"), "type", "?"), "local");
    return is_among(type, "local_shell apply_patch computer");
}

// NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it
static int survey_tools(struct survey *s, const json_t *tools, int depth)
{
    /* An update, in the middle of a conversation. */
    if (json_is_object(tools) && depth == 0) {
        size_t known = 0;
        for (const char *const *key = (const char *[]){"add", "replace", "remove", NULL}; *key;
             key++)
            known += json_object_get(tools, *key) != NULL;
        if (known != json_object_size(tools))
            return refuse(s, "this", "tools");
        s->largest_tool = max_u64(s->largest_tool, json_dumpb(tools, NULL, 0, JSON_COMPACT));
        if (survey_tools(s, member(tools, "add"), 1) < 0)
            return -1;
        return survey_tools(s, member(tools, "replace"), 1);
    }
    if (tools && (!json_is_array(tools) || depth > MOST_DEPTH))
        return refuse(s, "this", "tools");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        const char *type = word_at(tool, "type", "custom");
        if (is_defined_client_tool(tool, type))
            s->allowance += FOR_DEFINED_TOOL;
        else if (!is_among(type, "custom function namespace"))
            return refuse(s, "the server's tool", type);
        /* Those deeper down are part of one that has been measured, which takes long. */
        if (depth == 0)
            s->largest_tool = max_u64(s->largest_tool, json_dumpb(tool, NULL, 0, JSON_COMPACT));
        note_caching(s, tool);
        if (survey_tools(s, member(tool, "tools"), depth + 1) < 0)
            return -1;
    }
    return 0;
}

static int survey_reasoning(struct survey *s, const json_t *holder)
{
    const json_t *reasoning = member(holder, "reasoning");
    if (!is_among(word_at(reasoning, "mode", "standard"), "standard") ||
        member(reasoning, "experimental"))
        return refuse(s, "this", "reasoning");
    return 0;
}

static int survey_block(struct survey *s, const json_t *block)
{
    const char *type = word_at(block, "type", member(block, "role") ? "message" : "item_reference");
    note_caching(s, block);
    if (member(block, "audio"))
        return refuse(s, "the member", "audio");
    if (is_among(type, "image image_url input_image computer_screenshot"))
        s->allowance += s->endpoint == ENDPOINT_MESSAGES ? FOR_ANTHROPIC_IMAGE : FOR_OPENAI_IMAGE;
    else if (is_among(type, "document file input_file item_reference compaction"))
        s->is_opaque = true;
    else if (is_among(type, "tool_reference"))
        s->tool_references++;
    else if (!is_among(type, TEXT_BLOCKS))
        return refuse(s, "input of type", type);
    s->is_opaque |= is_among(type, "reasoning") && !member(block, "encrypted_content");
    return survey_reasoning(s, block);
}

// NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it
static int survey_content(struct survey *s, const json_t *content, int depth)
{
    if (content && depth > MOST_DEPTH)
        return refuse(s, "so deeply nested", "content");
    for (size_t i = 0; i < json_array_size(content); i++)
        if (survey_content(s, json_array_get(content, i), depth + 1) < 0)
            return -1;
    if (!json_is_object(content))
        return 0;
    if (survey_block(s, content) < 0 || survey_tools(s, member(content, "tools"), 0) < 0 ||
        survey_content(s, member(content, "content"), depth + 1) < 0)
        return -1;
    /* A shell's output is a list of records that have no type, and only text. */
    if (is_among(word_at(content, "type", "?"), "shell_call_output"))
        return 0;
    return survey_content(s, member(content, "output"), depth + 1);
}

/* A server that ignores case would take "MAX_TOKENS": null to lift the limit. */
static bool says_nothing(const char *key, const json_t *value)
{
    return json_is_null(value) && !key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static int survey_settings(struct survey *s, json_t *request)
{
    const char *key;
    const json_t *value;
    json_object_foreach (request, key, value)
        if (!says_nothing(key, value) && !is_among(key, MEMBERS[s->endpoint]))
            return refuse(s, "the member", key);
    if (!is_among(word_at(request, "service_tier", "auto"), "auto default flex standard_only"))
        return refuse(s, "this", "service_tier");
    if (!is_among(word_at(request, "speed", "standard"), "standard"))
        return refuse(s, "this", "speed");
    if (!is_among(word_at(request, "inference_geo", "global"), "global"))
        return refuse(s, "this", "inference_geo");
    if (survey_reasoning(s, request) < 0)
        return -1;
    if (member(request, "background") && !json_is_false(member(request, "background")))
        return refuse(s, "the member", "background");
    const json_t *edits = member(member(request, "context_management"), "edits");
    for (size_t i = 0; i < json_array_size(edits); i++)
        if (!text_starts_with(word_at(json_array_get(edits, i), "type", "?"), "clear_"))
            return refuse(s, "this", "context_management");
    s->is_opaque |= member(request, "previous_response_id") || member(request, "conversation");
    note_caching(s, request);
    s->caches |= s->endpoint != ENDPOINT_MESSAGES;
    s->caches_long |=
        !is_among(word_at(member(request, "prompt_cache_options"), "ttl", "30m"), "30m");
    return 0;
}

int survey_request(struct survey *s, json_t *request)
{
    static const char *const inputs[] = {"messages", "system", "input", "instructions"};
    if (survey_settings(s, request) < 0 || survey_tools(s, member(request, "tools"), 0) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(inputs); i++)
        if (survey_content(s, member(request, inputs[i]), 0) < 0)
            return -1;
    if (s->largest_tool || member(request, "functions") || member(request, "output_format") ||
        member(member(request, "output_config"), "format"))
        s->allowance += FOR_TOOLS;
    s->allowance += s->tool_references * s->largest_tool;
    return 0;
}
