/* What every built-in loop shares.
 *
 * A loop takes its number of trips and up to five more word-sized arguments, and returns a sum
 * of what its calls gave. That one shape lets a single proved caller time them all. */
#ifndef ASMGATE_LOOP_H
#define ASMGATE_LOOP_H

#define _GNU_SOURCE
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

/* The copy that is linked in carries its language in its name. */
#ifdef LINKED
#define NAME(name) name##_c
#else
#define NAME(name) name
#endif

#define INLINE static inline __attribute__((always_inline))

/* Makes the compiler forget what it knows of `value` and of memory. Emits nothing. */
#define BARRIER(value) __asm__ volatile("" : "+r"(value) : : "memory")

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "the built-in loops are for x86_64 and aarch64"
#endif

#if defined(__APPLE__)

/* Darwin's system calls by a bare instruction. A failure comes back as a positive errno, and a
 * second register is always written. */
enum { TRAP_GETPID = 20, TRAP_GETTIMEOFDAY = 116 };

#if defined(__x86_64__)

enum { BSD_CLASS = 2 << 24 };

INLINE long trap0(long number) {
    number |= BSD_CLASS;
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "rdx", "r11", "cc", "memory");
    return number;
}

INLINE long trap3(long number, long a, long b, long c) {
    number |= BSD_CLASS;
    __asm__ volatile("syscall"
                     : "+a"(number), "+d"(c)
                     : "D"(a), "S"(b)
                     : "rcx", "r11", "cc", "memory");
    return number;
}

#else

INLINE long trap0(long number) {
    register long x16 __asm__("x16") = number;
    register long x0 __asm__("x0");
    __asm__ volatile("svc #0x80" : "=r"(x0) : "r"(x16) : "x1", "cc", "memory");
    return x0;
}

INLINE long trap3(long number, long a, long b, long c) {
    register long x16 __asm__("x16") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    __asm__ volatile("svc #0x80" : "+r"(x0), "+r"(x1) : "r"(x16), "r"(x2) : "cc", "memory");
    return x0;
}

#endif
#else

/* Linux's system calls by a bare instruction. A failure comes back as a negated errno. */
#include <sys/syscall.h>

enum { TRAP_GETPID = SYS_getpid };

#if defined(__x86_64__)

INLINE long trap0(long number) {
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
    return number;
}

INLINE long trap2(long number, long a, long b) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b) : "rcx", "r11", "memory");
    return number;
}

INLINE long trap5(long number, long a, long b, long c, long d, long e) {
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory");
    return number;
}

#else

INLINE long trap0(long number) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0");
    __asm__ volatile("svc #0" : "=r"(x0) : "r"(x8) : "memory");
    return x0;
}

INLINE long trap2(long number, long a, long b) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1) : "memory");
    return x0;
}

INLINE long trap5(long number, long a, long b, long c, long d, long e) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
}

#endif
#endif

#endif
