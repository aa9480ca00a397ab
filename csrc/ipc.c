/* The `ipc` suite's loops, beyond the plain round trip in switch.c.
 *
 * A loop that can block stops at the first failed read, so that a dead peer or a signal ends it. */
#include "loop.h"
#include "payload.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>

#if defined(__APPLE__)
#include "macos/mach_loops.h"
#include <sys/event.h>
#else
#include <sys/epoll.h>
#endif

/* ---- Round trips ---- */

uint64_t NAME(loop_echo_select)(uint64_t trips, long in, long out, uint32_t *word,
                                fd_set *readable) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        /* The set holds `in` alone, and with no timeout select leaves it so. */
        sum += select(in + 1, readable, NULL, NULL, NULL);
        ssize_t got = read(in, word, sizeof *word);
        sum += got;
        if (got <= 0)
            break;
        ++*word;
        sum += write(out, word, sizeof *word);
    }
    return sum;
}

#if defined(__linux__)

enum { WAIT = 0, WAKE = 1 };

/* Hands the turn over by storing `mine`. Returns whether the call worked. */
INLINE int futex_post(uint32_t *turn, uint32_t mine) {
    __atomic_store_n(turn, mine, __ATOMIC_RELEASE);
    return trap5(SYS_futex, (long)turn, WAKE, 1, 0, 0) >= 0;
}

/* Sleeps until the turn is no longer `mine`. It never spins, and always asks the kernel. */
INLINE int futex_await(uint32_t *turn, uint32_t mine) {
    do {
        long waited = trap5(SYS_futex, (long)turn, WAIT, mine, 0, 0);
        if (waited != 0 && waited != -EAGAIN)
            return 0;
    } while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) == mine);
    return 1;
}

uint64_t NAME(loop_futex_round_trip)(uint64_t trips, uint32_t *turn) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        uint32_t mine = __atomic_load_n(turn, __ATOMIC_RELAXED) + 1;
        if (!futex_post(turn, mine) || !futex_await(turn, mine))
            break;
        sum += __atomic_load_n(turn, __ATOMIC_RELAXED) - mine;
    }
    return sum;
}

uint64_t NAME(loop_futex_echo)(uint64_t trips, uint32_t *turn) {
    uint64_t answered = 0;
    /* This end stores the even turns. */
    for (uint32_t mine = __atomic_load_n(turn, __ATOMIC_RELAXED) & ~1u; answered < trips;
         answered++) {
        if (!futex_await(turn, mine))
            break;
        mine += 2;
        if (!futex_post(turn, mine))
            break;
    }
    return answered;
}

#endif

/* ---- Which descriptor is ready? Each asks with a timeout of zero. ---- */

uint64_t NAME(loop_select)(uint64_t trips, long limit, const fd_set *wanted, fd_set *readable,
                           size_t set_bytes) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        struct timeval timeout = {0, 0};
        memcpy(readable, wanted, set_bytes);
        sum += select(limit, readable, NULL, NULL, &timeout);
    }
    return sum;
}

uint64_t NAME(loop_poll)(uint64_t trips, struct pollfd *watched, size_t count) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += poll(watched, count, 0);
    return sum;
}

#if defined(__APPLE__)

uint64_t NAME(loop_kqueue)(uint64_t trips, long queue, struct kevent *events, long capacity) {
    const struct timespec timeout = {0, 0};
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += kevent(queue, NULL, 0, events, capacity, &timeout);
    return sum;
}

#else

uint64_t NAME(loop_epoll)(uint64_t trips, long epoll, struct epoll_event *events, long capacity) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        sum += epoll_wait(epoll, events, capacity, 0);
    return sum;
}

#endif

/* ---- Four pieces of one length into a pipe, which one read then drains ---- */

enum { PIECES = 4 };

uint64_t NAME(loop_writev)(uint64_t trips, long in, long out, const struct iovec *pieces,
                           char *drained) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        sum += writev(out, pieces, PIECES);
        sum += read(in, drained, PIECES * pieces->iov_len);
    }
    return sum;
}

uint64_t NAME(loop_writes)(uint64_t trips, long in, long out, const struct iovec *pieces,
                           char *drained) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        sum += write(out, pieces[0].iov_base, pieces[0].iov_len);
        sum += write(out, pieces[1].iov_base, pieces[1].iov_len);
        sum += write(out, pieces[2].iov_base, pieces[2].iov_len);
        sum += write(out, pieces[3].iov_base, pieces[3].iov_len);
        sum += read(in, drained, PIECES * pieces->iov_len);
    }
    return sum;
}

uint64_t NAME(loop_copy_write)(uint64_t trips, long in, long out, const struct iovec *pieces,
                               char *drained, char *joined) {
    uint64_t sum = 0;
    size_t length = pieces->iov_len;
    for (; trips > 0; trips--) {
        memcpy(joined, pieces[0].iov_base, length);
        memcpy(joined + length, pieces[1].iov_base, length);
        memcpy(joined + 2 * length, pieces[2].iov_base, length);
        memcpy(joined + 3 * length, pieces[3].iov_base, length);
        sum += write(out, joined, PIECES * length);
        sum += read(in, drained, PIECES * length);
    }
    return sum;
}

/* ---- A large payload. The receiver reads a word of each cache line, and answers their sum. ---- */

uint64_t NAME(loop_send_copy)(uint64_t trips, long peer, const void *payload, size_t length,
                              uint64_t *answer) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        ssize_t sent = write(peer, payload, length);
        sum += sent;
        if (sent < (ssize_t)length)
            break;
        ssize_t got = read(peer, answer, sizeof *answer);
        sum += got;
        if (got <= 0)
            break;
        sum += *answer;
    }
    return sum;
}

uint64_t NAME(loop_receive_copy)(uint64_t trips, long peer, uint64_t *payload, size_t length,
                                 uint64_t *answer) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        ssize_t got = recv(peer, payload, length, MSG_WAITALL);
        sum += got;
        if (got <= 0)
            break;
        *answer = sum_lines(payload, length);
        sum += write(peer, answer, sizeof *answer);
    }
    return sum;
}

#if defined(__linux__)

uint64_t NAME(loop_send_shared)(uint64_t trips, long peer, const void *payload, size_t length,
                                uint64_t *answer, void *shared) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        memcpy(shared, payload, length);
        sum += write(peer, answer, sizeof *answer);
        ssize_t got = read(peer, answer, sizeof *answer);
        sum += got;
        if (got <= 0)
            break;
        sum += *answer;
    }
    return sum;
}

uint64_t NAME(loop_receive_shared)(uint64_t trips, long peer, const uint64_t *shared, size_t length,
                                   uint64_t *answer) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        ssize_t got = read(peer, answer, sizeof *answer);
        sum += got;
        if (got <= 0)
            break;
        *answer = sum_lines(shared, length);
        sum += write(peer, answer, sizeof *answer);
    }
    return sum;
}

/* Where a message keeps the one descriptor that it carries. */
INLINE int *passed_descriptor(struct msghdr *message) {
    return (int *)CMSG_DATA((struct cmsghdr *)message->msg_control);
}

uint64_t NAME(loop_send_memfd)(uint64_t trips, long peer, const void *payload, size_t length,
                               uint64_t *answer, struct msghdr *message) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        int memfd = trap2(SYS_memfd_create, (long)"payload", 0);
        sum += write(memfd, payload, length);
        *passed_descriptor(message) = memfd;
        sum += sendmsg(peer, message, 0);
        sum += close(memfd);
        ssize_t got = read(peer, answer, sizeof *answer);
        sum += got;
        if (got <= 0)
            break;
        sum += *answer;
    }
    return sum;
}

uint64_t NAME(loop_receive_memfd)(uint64_t trips, long peer, struct msghdr *message, size_t length,
                                  uint64_t *answer) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        ssize_t got = recvmsg(peer, message, 0);
        sum += got;
        if (got <= 0)
            break;
        int memfd = *passed_descriptor(message);
        void *payload = mmap(NULL, length, PROT_READ, MAP_SHARED | MAP_POPULATE, memfd, 0);
        if (payload == MAP_FAILED)
            break;
        *answer = sum_lines(payload, length);
        sum += munmap(payload, length);
        sum += close(memfd);
        sum += write(peer, answer, sizeof *answer);
    }
    return sum;
}

#endif
