/* Calls both ways between lowr's `ms_abi` functions and clang's. */
// TARGETS: x86_64
#define OWN(name) main_##name
#define OTHER(name) peer_##name
#include "microsoft-convention.h"

void peer_calls(void);

int main(void) { main_calls(), peer_calls(); }
