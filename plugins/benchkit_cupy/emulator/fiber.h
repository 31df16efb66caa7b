// Switching stacks. ucontext is portable, but makes a system call at every switch.
#pragma once

#if defined(__x86_64__) && defined(__ELF__) && !defined(BENCHKIT_UCONTEXT)

struct Fiber { void** top; };

extern "C" __attribute__((visibility("hidden"))) void switch_fiber(Fiber* from, Fiber* to);
asm(R"(
    .pushsection .text
    .globl switch_fiber
    .hidden switch_fiber
switch_fiber:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    pop %rax
    jmp *%rax
    .popsection
)");

inline void start_fiber(Fiber* fiber, char* stack, unsigned long size, void (*entry)()) {
    void** end = reinterpret_cast<void**>(stack + size);
    end[-1] = nullptr;
    end[-2] = reinterpret_cast<void*>(entry);
    fiber->top = end - 8;  // below the six saved registers
}

#else

#include <ucontext.h>

struct Fiber { ucontext_t context; };

inline void switch_fiber(Fiber* from, Fiber* to) { swapcontext(&from->context, &to->context); }

inline void start_fiber(Fiber* fiber, char* stack, unsigned long size, void (*entry)()) {
    getcontext(&fiber->context);
    fiber->context.uc_stack.ss_sp = stack;
    fiber->context.uc_stack.ss_size = size;
    makecontext(&fiber->context, entry, 0);
}

#endif
