#pragma once

#define MEMORY_TABLES ""
