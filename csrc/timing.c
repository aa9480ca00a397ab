/* The only code that times anything. The gate proves it along with the loops. */
#include "loop.h"

#include <time.h>

typedef uint64_t (*loop)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

uint64_t asmgate_time_loop(loop timed, const uintptr_t *arguments, struct timespec *start,
                           struct timespec *stop) {
    clock_gettime(CLOCK_MONOTONIC_RAW, start);
    uint64_t sum =
        timed(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    clock_gettime(CLOCK_MONOTONIC_RAW, stop);
    return sum;
}
