#include "daemon/core/approvals/approvals.h"

void approvals_start(void)
{
}

void approvals_hear_gate(const json_t *message)
{
    (void)message;
}

struct approval *approval_ask(struct box *box, const char *kind, const char *subject,
                              json_t *arguments, struct task *owner, struct err *e)
{
    (void)box, (void)kind, (void)subject, (void)owner;
    json_decref(arguments);
    approval_outcome(NULL, e);
    return NULL;
}

int approval_outcome(struct approval *approval, struct err *e)
{
    (void)approval;
    return err_set(e, &ERR_UNSUPPORTED, "this is not available in this version");
}

void approval_release(struct approval **approval)
{
    *approval = NULL;
}

json_t *approval_tools(const struct box *box)
{
    (void)box;
    return json_array();
}

struct approval *approval_call_tool(struct box *box, const char *tool, const json_t *arguments,
                                    struct task *owner, struct err *e)
{
    (void)arguments;
    return approval_ask(box, "", tool, NULL, owner, e);
}
