/* preset.h: what each @NAME stands for. Names here have no '@'. */
#pragma once

#include "json/json.h"

int preset_check_name(const char *name, struct err *e);
/* Whether its hosts come from the caller's mirrors. */
bool preset_is_for_packages(const char *name);
bool preset_is_model_api(const char *name);
/* The rules of any other preset, as rule.h has them. */
json_t *preset_rules(const char *name);
