#include "daemon/api/native/native.h"

const struct route IMAGE_ROUTES[] = {
    {0},
};
