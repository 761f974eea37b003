#include "daemon/api/native/native.h"

const struct route MEMORY_ROUTES[] = {{0}};
