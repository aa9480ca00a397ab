/* The `syscall` suite's loops, and the two ways to ask for a process id. syscall.rs is its twin. */
#include "loop.h"

#include <string.h>
#include <time.h>

/* Darwin makes CLOCK_MONOTONIC out of the time of day, for which it sometimes traps. */
#if defined(__APPLE__)
#define USER_CLOCK CLOCK_MONOTONIC_RAW
#else
#define USER_CLOCK CLOCK_MONOTONIC
#endif

uint64_t NAME(loop_pread)(uint64_t trips, long fd, unsigned char *buffer, size_t length,
                          off_t offset) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        sum += pread(fd, buffer, length, offset);
        sum += buffer[0];
        sum += buffer[length - 1];
    }
    return sum;
}

uint64_t NAME(loop_memcpy)(uint64_t trips, const unsigned char *source, unsigned char *buffer,
                           size_t length) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        memcpy(buffer, source, length);
        /* Otherwise the bytes could be read from the source, and the copy made only once. */
        BARRIER(length);
        sum += length;
        sum += buffer[0];
        sum += buffer[length - 1];
    }
    return sum;
}

uint64_t NAME(loop_getppid)(uint64_t trips) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += getppid();
    return sum;
}

uint64_t NAME(loop_clock)(uint64_t trips) {
    uint64_t sum = 0;
    struct timespec now;
    for (; trips > 0; trips--) {
        clock_gettime(USER_CLOCK, &now);
        sum += now.tv_nsec;
    }
    return sum;
}

long NAME(getpid_raw)(void) {
    return trap0(TRAP_GETPID);
}

long NAME(getpid_libc)(void) {
    return getpid();
}
