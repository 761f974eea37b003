#include "daemon/api/native/native.h"

const struct route STOP_ROUTES[] = {{0}};
