#pragma once

#define BUDGET_TABLES ""
