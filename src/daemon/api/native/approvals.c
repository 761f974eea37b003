#include "daemon/api/native/native.h"

const struct route APPROVAL_ROUTES[] = {{0}};
