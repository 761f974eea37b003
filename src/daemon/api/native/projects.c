#include "daemon/api/native/native.h"

const struct route PROJECT_ROUTES[] = {
    {0},
};
