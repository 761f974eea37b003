#include "daemon/core/budget/budget.h"

void budget_start(void)
{
}

void budget_hear_gate(const json_t *message)
{
    (void)message;
}

int budget_charge_call(struct box *box, const char *tool, const json_t *arguments, struct err *e)
{
    (void)box, (void)tool, (void)arguments, (void)e;
    return 0;
}

void budget_note_failure(struct box *box, const char *tool, const json_t *arguments)
{
    (void)box, (void)tool, (void)arguments;
}

json_t *budget_describe(const struct box *box)
{
    (void)box;
    return NULL;
}

int budget_raise(struct box *box, const json_t *amounts, const json_t *manifest, bool only_check,
                 struct err *e)
{
    (void)box, (void)amounts, (void)manifest, (void)only_check;
    return err_set(e, &ERR_UNSUPPORTED, "this is not available in this version");
}
