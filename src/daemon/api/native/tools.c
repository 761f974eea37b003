#include "daemon/api/native/native.h"

const struct route TOOL_ROUTES[] = {{0}};
