#include "daemon/api/native/native.h"

const struct route SNAPSHOT_ROUTES[] = {
    {0},
};
