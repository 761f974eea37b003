#include "daemon/api/native/native.h"

const struct route REPORT_ROUTES[] = {{0}};
