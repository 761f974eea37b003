#include "launcher/rootfs.h"
