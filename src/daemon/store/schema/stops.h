#pragma once

#define STOPS_TABLES ""
