/* switch_x86_64.S: the context switch for x86-64. arch.h describes each function. */
#ifdef __x86_64__

/* The linker marks a library as fit for CET only as far as every object says that it is. This one
 * allows indirect branch tracking. It must not allow shadow stacks, which it does not exchange. */
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5 /* the sizes of the name and the contents; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long 0xc0000002, 4, 1, 0 /* GNU_PROPERTY_X86_FEATURE_1_AND: IBT alone */

.macro function name
    .globl \name
    .type \name, @function
    .p2align 5
\name:
    .cfi_startproc
    endbr64 /* with -fno-plt, even our own calls may be indirect */
.endm

.macro internal name
    .hidden \name
    function \name
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Completes a struct switch_frame below the return address. */
.macro push_frame
    .irp register, rbp, rbx, r12, r13, r14, r15
    pushq %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
    .endr
    subq $8, %rsp
    .cfi_adjust_cfa_offset 8
    stmxcsr (%rsp)
    fnstcw 4(%rsp)
.endm

.macro pop_frame
    addq $8, %rsp
    .cfi_adjust_cfa_offset -8
    .irp register, r15, r14, r13, r12, rbx, rbp
    popq %\register
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\register
    .endr
.endm

    .text

/* Both stacks have the same layout, so the unwind rules hold on either side of the exchange. */
internal gort__arch_switch
    push_frame
    movl (%rsp), %ecx
    movzwl 4(%rsp), %edx
    movq %rsp, %rax
    movq %rsi, %rsp
    movq %rax, (%rdi)
    /* Loading these registers may be slow, so it is done only if they differ. MXCSR has the exception
     * flags too. The x87's stay behind, as only reading them would add a fifth to a yield. */
    cmpl (%rsp), %ecx
    jne 2f
    cmpw 4(%rsp), %dx
    jne 2f
    .cfi_remember_state
1:  pop_frame
    ret
    .cfi_restore_state
2:  ldmxcsr (%rsp)
    /* An x87 flag that another goroutine has left would trap as soon as this one unmasked it. */
    movzbl 4(%rsp), %edx
    notl %edx
    andl $0x3f, %edx
    jz 3f
    fnstsw %ax
    testl %edx, %eax
    jz 3f
    fnclex
3:  fldcw 4(%rsp)
    jmp 1b
end gort__arch_switch

/* Unwinders look up the byte before a return address, so that byte is part of the function. */
    .p2align 4
    .cfi_startproc
    .cfi_undefined %rip
    nop
    .globl gort__arch_begin
    .hidden gort__arch_begin
    .type gort__arch_begin, @function
gort__arch_begin:
    movq %r12, %rdi
    call *%rbx
    ud2
end gort__arch_begin

/* It does not ask whether they have changed, since reading MXCSR is slow. */
internal gort__arch_reset_modes
    movl $0x1f80, -8(%rsp)
    movw $0x37f, -4(%rsp)
    ldmxcsr -8(%rsp)
    fldcw -4(%rsp)
    ret
end gort__arch_reset_modes

/* This one is public. It must record its caller's registers, and a C function would first move some
 * of them into a frame that is gone by the time a collector looks. */
function gort_syscall_enter
    leaq gort__syscall_announce(%rip), %rdi
    jmp gort__arch_capture
end gort_syscall_enter

internal gort__arch_capture
    push_frame
    movq %rdi, %rax
    movq %rsp, %rdi
    call *%rax
    pop_frame
    ret
end gort__arch_capture

internal gort__arch_call_on
    pushq %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
    movq %rdi, %rsp
    movq %rdx, %rdi
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
end gort__arch_call_on

internal gort__arch_call_as
    .cfi_undefined %rip
    leaq 8(%rdi), %rsp
    .irp register, r15, r14, r13, r12, rbx, rbp, rax
    popq %\register
    .endr
    movq %rsi, %rsp
    pushq %rax
    movq %rcx, %rdi
    jmp *%rdx
end gort__arch_call_as

#endif
    .section .note.GNU-stack, "", %progbits
