/* review.h: advice about policies. */
#pragma once

#include "json/json.h"

/* Checks every profile of file, or of the manifest if file is NULL, against the ceiling. Returns
 * the warnings, as [{profile, message}], or NULL for the first error. Either may be NULL.
 * A profile of the manifest's own that is above the ceiling is a warning. */
json_t *policy_check(const json_t *manifest, const json_t *file, struct err *e);
/* From denials as denial_describe() gives them: {allow: [RULE], ungrantable: [denial]}. The rules
 * are the smallest that would have allowed the rest, as text that suits --allow and, unchanged, an
 * item of a YAML list. */
json_t *policy_suggest(const json_t *denials);
