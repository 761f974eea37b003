#include "policy/denial.h"
