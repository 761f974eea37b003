#pragma once

#define TIMELINE_TABLES ""
