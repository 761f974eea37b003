#pragma once

#define APPROVALS_TABLES ""
