/* The `trap` suite's loops: the ways into the kernel, and a call that goes nowhere. */
#include "loop.h"

#include <sys/time.h>
#include <time.h>

uint64_t NAME(empty_function)(void) {
    return 1;
}

uint64_t NAME(loop_call)(uint64_t trips, uint64_t (*callee)(void)) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += callee();
    return sum;
}

uint64_t NAME(loop_getpid_raw)(uint64_t trips) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += trap0(TRAP_GETPID);
    return sum;
}

uint64_t NAME(loop_getpid_libc)(uint64_t trips) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += getpid();
    return sum;
}

/* Sums whole seconds, which unlike nanoseconds can be bounded by reads before and after. */
#if defined(__APPLE__)

uint64_t NAME(loop_clock_trap)(uint64_t trips, struct timeval *now) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        sum += trap3(TRAP_GETTIMEOFDAY, (long)now, 0, 0);
        sum += now->tv_sec;
    }
    return sum;
}

#else

uint64_t NAME(loop_clock_trap)(uint64_t trips, struct timespec *now) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        sum += trap2(SYS_clock_gettime, CLOCK_MONOTONIC, (long)now);
        sum += now->tv_sec;
    }
    return sum;
}

#endif
