/* The `batch` suite's loops: small reads that share a system call, or make none. */
#include "loop.h"

#include <sys/uio.h>

#if defined(__linux__)

#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif

enum { ENTER_GETEVENTS = 1 };

struct completion {
    uint64_t user_data;
    int32_t result;
    uint32_t flags;
};

/* A mapped io_uring whose submission entries are filled in already. `Queues` in
 * src/bench/os/uring.rs has the same layout. */
struct queues {
    uint32_t *submission_tail;
    uint32_t *completion_head;
    const uint32_t *completion_tail;
    const struct completion *completions;
    uint32_t completion_mask;
};

uint64_t NAME(loop_io_uring)(uint64_t trips, long ring, const struct queues *queues, long batch) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        uint32_t submitted = *queues->submission_tail + batch;
        __atomic_store_n(queues->submission_tail, submitted, __ATOMIC_RELEASE);
        sum += trap5(SYS_io_uring_enter, ring, batch, batch, ENTER_GETEVENTS, 0);
        uint32_t tail = __atomic_load_n(queues->completion_tail, __ATOMIC_ACQUIRE);
        for (uint32_t head = *queues->completion_head; head != tail; head++)
            sum += queues->completions[head & queues->completion_mask].result;
        __atomic_store_n(queues->completion_head, tail, __ATOMIC_RELEASE);
    }
    return sum;
}

#endif

uint64_t NAME(loop_preadv)(uint64_t trips, long fd, const struct iovec *pieces, long count,
                           off_t offset) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += preadv(fd, pieces, count, offset);
    return sum;
}

/* Reads the same 64 bytes on each trip, as the other rows do. */
uint64_t NAME(loop_mapped_read)(uint64_t trips, const volatile uint64_t *line) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += line[0] + line[1] + line[2] + line[3] + line[4] + line[5] + line[6] + line[7];
    return sum;
}
