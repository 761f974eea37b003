#include "daemon/api/native/native.h"

const struct route TIMELINE_ROUTES[] = {{0}};
