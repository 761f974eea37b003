/* Those that came with a server's settings, which the gate knows nothing of. */
#include "daemon/core/broker/server.h"

#include "base/mem.h"
#include "policy/tools/redact.h"

#include <string.h>

enum { SHORTEST_CREDENTIAL = 8 };

json_t *server_credentials(const struct server *s)
{
    static const char *const signs[] = {"KEY", "TOKEN", "SECRET", "PASSWORD", "AUTH"};
    json_t *texts = json_array(), *value;
    json_t *settings =
        s ? json_object_get(s->private, s->carrier == &CARRIER_STDIO ? "env" : "headers") : NULL;
    const char *name;
    json_object_foreach (settings, name, value) {
        const char *text = json_string_value(value), *space = strrchr(text, ' ');
        text = space ? space + 1 : text; /* after a scheme such as Bearer */
        for (size_t i = 0; i < ARRAY_LEN(signs) && strlen(text) >= SHORTEST_CREDENTIAL; i++)
            if (strcasestr(name, signs[i]))
                json_array_append_new(texts, json_string(text));
    }
    return json_pack("{s:o}", "texts", texts);
}

json_t *server_quote(const struct server *s, const char *words)
{
    json_t *text = json_lossy(slice_str(words));
    AUTO_JSON json_t *rules = json_pack("[o]", server_credentials(s));
    AUTO_JSON json_t *result = json_pack("{s:O}", "structuredContent", text);
    redact_result(rules, result);
    return text;
}
