/* aarch64.c: what the aarch64 port needs to know about the processor. */
#include "arch/arch.h"

#ifdef __aarch64__
#include <sys/auxv.h>

__attribute__((used)) bool gort__arch_has_sme; /* by the assembly, which the optimiser cannot see */

/* It comes before any constructor that could start a goroutine. */
__attribute__((constructor(101))) static void look_for_sme(void) {
    enum { SME = 1 << 23 }; /* HWCAP2_SME, which older headers lack */
    gort__arch_has_sme = getauxval(AT_HWCAP2) & SME;
}
#endif
