#include "daemon/api/native/native.h"

const struct route BUDGET_ROUTES[] = {{0}};
