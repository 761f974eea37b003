/* content.h: which of an event's data may leave this machine. */
#pragma once

#include "json/json.h"

/* A new object. Without content it has numbers, switches and the names that are listed as harmless,
 * so a member that is added to an event stays here until it is listed. An event that is too large
 * to send loses its content, and gets `content_dropped`. */
json_t *content_select(const char *type, const json_t *data, bool with_content);
