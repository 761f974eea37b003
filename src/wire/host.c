#include "wire/host.h"
