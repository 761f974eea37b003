#include "cli/result.h"

#include "cli/fields.h"
#include "cli/print.h"

static void explain_denial(const json_t *denial)
{
    const char *grant = field_text(denial, "grant");
    print_note("%s%s%s", field_text(denial, "message"), *grant ? " To allow it: " : "", grant);
}

static void explain(const json_t *result)
{
    size_t i;
    json_t *denial;
    json_array_foreach (json_object_get(result, "denied"), i, denial)
        explain_denial(denial);
    if (!field_is(result, "reason", "exited"))
        print_note("%s", json_text_at(result, "message", field_text(result, "reason")));
    if (field_is_true(result, "shell_restarted"))
        print_note("the shell was restarted; what this command changed in it is lost");
}

int result_report(json_t *result, bool json, const struct err *later)
{
    if (json && later)
        json_object_update_new(result, json_from_err(later));
    if (json)
        print_json(result);
    else
        explain(result);
    if (later)
        print_error(later);
    const json_t *exit_code = json_object_get(result, "exit_code");
    return later || !json_is_integer(exit_code) ? EXIT_HUTCH_FAILED
                                                : (uint8_t)json_integer_value(exit_code);
}
