#include "daemon/api/native/native.h"

const struct route DRIVE_ROUTES[] = {
    {0},
};
