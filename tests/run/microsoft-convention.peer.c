#define OWN(name) peer_##name
#define OTHER(name) main_##name
#include "microsoft-convention.h"
