#pragma once

#define BROKER_TABLES ""
