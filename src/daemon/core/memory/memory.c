#include "daemon/core/memory/memory.h"

void memory_start(void)
{
}

json_t *memory_tools(const struct box *box)
{
    (void)box;
    return json_array();
}

json_t *memory_call_tool(struct box *box, const char *tool, const json_t *arguments, struct err *e)
{
    (void)box, (void)tool, (void)arguments;
    err_set(e, &ERR_UNSUPPORTED, "this is not available in this version");
    return NULL;
}

void memory_note_untrusted(struct box *box, const char *source)
{
    (void)box, (void)source;
}
