/* The `stat` suite's loops. */
#include "loop.h"

#include <fcntl.h>
#include <sys/stat.h>

#if defined(__APPLE__)

/* libSystem's fstat is the trap and no more. */
uint64_t NAME(loop_fstat)(uint64_t trips, long fd, struct stat *status) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        sum += fstat(fd, status);
        sum += status->st_size;
    }
    return sum;
}

#else

/* The head of `struct statx`, which not every libc declares. */
struct statx_head {
    uint64_t before_size[5];
    uint64_t size;
};

enum { BASIC_STATS = 0x7ff };

/* These trap by hand, as libc may swap one of the calls for another. */
uint64_t NAME(loop_fstat)(uint64_t trips, long fd, struct stat *status) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        sum += trap2(SYS_fstat, fd, (long)status);
        sum += status->st_size;
    }
    return sum;
}

uint64_t NAME(loop_statx)(uint64_t trips, long fd, struct statx_head *status, const char *path) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        sum += trap5(SYS_statx, fd, (long)path, AT_EMPTY_PATH, BASIC_STATS, (long)status);
        sum += status->size;
    }
    return sum;
}

#endif
