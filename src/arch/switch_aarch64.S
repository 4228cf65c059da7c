/* switch_aarch64.S: the context switch for aarch64. arch.h describes each function. */
#ifdef __aarch64__

#define FRAME_SIZE 176
#define MODES 160 /* and then the exception flags */

/* ---- Branch protection. The linker marks a library as protected only if every object says that it
 * is. Older processors skip these instructions. Return addresses are signed if the C's are. ---- */

#if !defined(__ARM_FEATURE_PAC_DEFAULT)
#define SIGNS_RETURNS 0
#elif __ARM_FEATURE_PAC_DEFAULT & 2
#define SIGNS_RETURNS 1
#define USES_B_KEY
#define SIGN 27  /* pacibsp */
#define CHECK 31 /* autibsp */
#define SIGN_X17 10 /* pacib1716 */
#else
#define SIGNS_RETURNS 1
#define SIGN 25  /* paciasp */
#define CHECK 29 /* autiasp */
#define SIGN_X17 8 /* pacia1716 */
#endif

/* With SIGN or CHECK, for x30. All threads have the same keys, so either may come on any. */
.macro authenticate step
#if SIGNS_RETURNS
    hint #\step
    .cfi_window_save /* the older name of .cfi_negate_ra_state */
#endif
.endm

/* The note never offers a guarded control stack, since the switch does not exchange those. */
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5 /* the sizes of the name and the contents; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long 0xc0000000, 4, 1 + 2 * SIGNS_RETURNS, 0 /* ..._FEATURE_1_AND: BTI, and PAC */

/* ---- Macros ---- */

.macro function name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
#ifdef USES_B_KEY
    .cfi_b_key_frame
#endif
    hint #34 /* bti c; with -fno-plt, even our own calls are indirect */
.endm

.macro internal name
    .hidden \name
    function \name
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro save first, second, offset
    stp \first, \second, [sp, #\offset]
    .cfi_rel_offset \first, \offset
    .cfi_rel_offset \second, \offset + 8
.endm

.macro load first, second, offset
    ldp \first, \second, [sp, #\offset]
.endm

.macro restore first, second, offset
    load \first, \second, \offset
    .cfi_restore \first
    .cfi_restore \second
.endm

.macro each_pair action
    \action x19, x20, 0
    \action x21, x22, 16
    \action x23, x24, 32
    \action x25, x26, 48
    \action x27, x28, 64
    \action x29, x30, 80
    \action d8, d9, 96
    \action d10, d11, 112
    \action d12, d13, 128
    \action d14, d15, 144
.endm

/* Pushes a struct switch_frame, and leaves the modes in x9. */
.macro push_frame
    authenticate SIGN
    sub sp, sp, #FRAME_SIZE
    .cfi_adjust_cfa_offset FRAME_SIZE
    each_pair save
    mrs x9, fpcr
    str x9, [sp, #MODES]
.endm

.macro pop_frame
    each_pair restore
    add sp, sp, #FRAME_SIZE
    .cfi_adjust_cfa_offset -FRAME_SIZE
    authenticate CHECK
.endm

/* A caller that has data in SME's ZA array leaves it there across a call, and points TPIDR2_EL0 at
 * a block that says where to save it. Whoever needs ZA first must make that save, and the caller
 * then finds the register clear and loads the data again. Both belong to the thread, so the save
 * must be made before the caller leaves it. This uses x9 to x12, and spells out the instructions
 * that older assemblers lack. */
.macro commit_lazy_save
    adrp x9, gort__arch_has_sme
    ldrb w9, [x9, :lo12:gort__arch_has_sme]
    cbz w9, 9f
    mrs x9, S3_3_C13_C0_5 /* tpidr2_el0 */
    cbz x9, 9f
    mrs x10, S3_3_C4_C2_2 /* svcr: some kernels turn ZA off for a signal handler, and no more */
    tbz x10, #1, 9f
    ldr x10, [x9]         /* the buffer */
    ldrh w11, [x9, #8]    /* how many slices it takes */
    mov w12, #0
    cbz x10, 8f
7:  cmp w12, w11
    b.eq 8f
    .inst 0xe1200140      /* str za[w12, 0], [x10] */
    .inst 0x042a582a      /* addsvl x10, x10, #1 */
    add w12, w12, #1
    b 7b
8:  msr S3_3_C13_C0_5, xzr
    .inst 0xd503447f      /* smstop za */
9:
.endm

    .text

/* Both stacks have the same layout, so the unwind rules hold on either side of the exchange. */
internal gort__arch_switch
    commit_lazy_save
    push_frame
    mrs x11, fpsr
    str x11, [sp, #MODES + 8]
    mov x10, sp
    mov sp, x1
    stlr x10, [x0]
    /* Writing these registers is slow, so it is done only if they differ. */
    ldp x10, x12, [sp, #MODES]
    cmp x9, x10
    b.eq 1f
    msr fpcr, x10
1:  cmp x11, x12
    b.eq 2f
    msr fpsr, x12
2:  pop_frame
    ret
end gort__arch_switch

/* Unwinders look up the instruction before a return address, so it is part of the function. */
    .p2align 4
    .cfi_startproc
    .cfi_undefined x30
    nop
    .globl gort__arch_begin
    .hidden gort__arch_begin
    .type gort__arch_begin, %function
gort__arch_begin:
    mov x0, x20
    blr x19
    brk #0
end gort__arch_begin

internal gort__arch_signed
#if SIGNS_RETURNS
    mov x17, x0
    mov x16, x1
    hint #SIGN_X17
    mov x0, x17
#endif
    ret
end gort__arch_signed

internal gort__arch_reset_modes
    mrs x9, fpcr
    cbz x9, 1f
    msr fpcr, xzr
1:  mrs x9, fpsr
    cbz x9, 2f
    msr fpsr, xzr
2:  ret
end gort__arch_reset_modes

/* This one is public. It must record its caller's registers, and a C function would first move some
 * of them into a frame that is gone by the time a collector looks. */
function gort_syscall_enter
    adrp x0, gort__syscall_announce
    add x0, x0, :lo12:gort__syscall_announce
    b gort__arch_capture
end gort_syscall_enter

internal gort__arch_capture
    push_frame
    mov x9, x0
    mov x0, sp
    blr x9
    pop_frame
    ret
end gort__arch_capture

internal gort__arch_call_on
    authenticate SIGN
    sub sp, sp, #16
    .cfi_adjust_cfa_offset 16
    save x29, x30, 0
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x0
    mov x0, x2
    blr x1
    mov sp, x29
    .cfi_def_cfa_register sp
    restore x29, x30, 0
    add sp, sp, #16
    .cfi_adjust_cfa_offset -16
    authenticate CHECK
    ret
end gort__arch_call_on

internal gort__arch_call_as
    .cfi_undefined x30
    commit_lazy_save /* the block may be in a frame that is given up */
    mov sp, x0
    each_pair load
    mov sp, x1
    mov x0, x3
    mov x16, x2 /* from which a jump counts as a call */
    br x16
end gort__arch_call_as

#endif
    .section .note.GNU-stack, "", %progbits
