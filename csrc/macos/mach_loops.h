/* The `ipc` suite's loops for Mach's RPC: one mach_msg at each end sends and then receives.
 *
 * A loop stops at the first failed call, so that a dead peer or a signal ends it. A server answers
 * a request with the call that takes the next, so its last request stays unanswered. */
#include "../loop.h"
#include "../payload.h"

#include <mach/mach.h>

struct word_message {
    mach_msg_header_t header;
    uint32_t word;
};

struct payload_message {
    mach_msg_header_t header;
    mach_msg_body_t body;
    mach_msg_ool_descriptor_t payload;
};

struct answer_message {
    mach_msg_header_t header;
    uint64_t answer;
};

/* One end's room for any message, and for the trailer that the kernel puts after it. */
union buffer {
    mach_msg_header_t header;
    struct word_message word;
    struct payload_message payload;
    struct answer_message answer;
    /* `BUFFER_BYTES` in src/bench/runner/suites/ipc/mach.rs. */
    char room[128];
};

_Static_assert(sizeof(union buffer) == 128, "the runner makes this much room");
_Static_assert(sizeof(struct word_message) == 24 + 4, "a request carries four bytes");
_Static_assert(sizeof(struct answer_message) == 24 + 8, "an answer carries eight bytes");
_Static_assert(offsetof(struct payload_message, payload) == sizeof(mach_msg_base_t),
               "the kernel looks for a descriptor right after the count");
_Static_assert(sizeof(struct payload_message) == sizeof(mach_msg_base_t) + 16, "it has no padding");
_Static_assert(sizeof(struct payload_message) + sizeof(mach_msg_max_trailer_t) <= 128,
               "the largest message fits with any trailer");

/* Without the last two, libSystem would start an interrupted call again. */
enum {
    RECEIVE = MACH_RCV_MSG | MACH_RCV_INTERRUPT,
    SEND_AND_RECEIVE = RECEIVE | MACH_SEND_MSG | MACH_SEND_INTERRUPT,
};

/* Adds the call's result to `sum`, and returns whether it worked. */
INLINE int exchange(union buffer *buffer, mach_msg_option_t option, mach_msg_size_t size,
                    mach_port_t from, uint64_t *sum) {
    uint32_t result = mach_msg(&buffer->header, option, size, sizeof *buffer, from,
                               MACH_MSG_TIMEOUT_NONE, MACH_PORT_NULL);
    *sum += result;
    /* Otherwise the add could be left out wherever the result is known to be zero. */
    BARRIER(*sum);
    return result == MACH_MSG_SUCCESS;
}

/* As MIG does it: the server gets the right to send one reply. */
INLINE mach_msg_header_t request(mach_port_t server, mach_port_t reply, mach_msg_bits_t bits) {
    return (mach_msg_header_t){
        .msgh_bits = bits | MACH_MSGH_BITS(MACH_MSG_TYPE_COPY_SEND, MACH_MSG_TYPE_MAKE_SEND_ONCE),
        .msgh_remote_port = server,
        .msgh_local_port = reply,
    };
}

INLINE mach_msg_header_t reply_to(const mach_msg_header_t *received) {
    return (mach_msg_header_t){
        .msgh_bits = MACH_MSGH_BITS(MACH_MSG_TYPE_MOVE_SEND_ONCE, 0),
        .msgh_remote_port = received->msgh_remote_port,
    };
}

uint64_t NAME(loop_mach_rpc)(uint64_t trips, long server, long reply, union buffer *buffer) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < trips; i++) {
        buffer->header = request(server, reply, 0);
        buffer->word.word = i;
        int worked = exchange(buffer, SEND_AND_RECEIVE, sizeof buffer->word, reply, &sum);
        sum += buffer->word.word;
        if (!worked)
            break;
    }
    return sum;
}

/* Answers each word with the next number. `service` is a port, or a set of ports. */
uint64_t NAME(loop_mach_echo)(uint64_t trips, const mach_port_t *service, union buffer *buffer) {
    uint64_t sum = 0;
    mach_msg_option_t option = RECEIVE;
    for (mach_msg_size_t size = 0; trips > 0; trips--) {
        if (!exchange(buffer, option, size, *service, &sum))
            break;
        buffer->header = reply_to(&buffer->header);
        ++buffer->word.word;
        option = SEND_AND_RECEIVE;
        size = sizeof buffer->word;
    }
    return sum;
}

/* The kernel maps the payload's pages into the server, copy-on-write. */
uint64_t NAME(loop_mach_send_payload)(uint64_t trips, long server, long reply, union buffer *buffer,
                                      void *payload, size_t length) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        buffer->header = request(server, reply, MACH_MSGH_BITS_COMPLEX);
        buffer->payload.body.msgh_descriptor_count = 1;
        buffer->payload.payload = (mach_msg_ool_descriptor_t){
            .address = payload,
            .size = length,
            .deallocate = FALSE,
            .copy = MACH_MSG_VIRTUAL_COPY,
            .type = MACH_MSG_OOL_DESCRIPTOR,
        };
        int worked = exchange(buffer, SEND_AND_RECEIVE, sizeof buffer->payload, reply, &sum);
        sum += buffer->answer.answer;
        if (!worked)
            break;
    }
    return sum;
}

uint64_t NAME(loop_mach_receive_payload)(uint64_t trips, const mach_port_t *service,
                                         union buffer *buffer) {
    uint64_t sum = 0;
    mach_msg_option_t option = RECEIVE;
    for (mach_msg_size_t size = 0; trips > 0; trips--) {
        if (!exchange(buffer, option, size, *service, &sum))
            break;
        /* Only in a complex message has the kernel vouched for the address. */
        if (!(buffer->header.msgh_bits & MACH_MSGH_BITS_COMPLEX))
            break;
        mach_msg_ool_descriptor_t payload = buffer->payload.payload;
        uint64_t answer = sum_lines(payload.address, payload.size);
        uint32_t freed =
            vm_deallocate(mach_task_self(), (vm_address_t)payload.address, payload.size);
        sum += freed;
        buffer->header = reply_to(&buffer->header);
        /* The client's sum then shows a mapping that stayed. */
        buffer->answer.answer = answer + freed;
        option = SEND_AND_RECEIVE;
        size = sizeof buffer->answer;
    }
    return sum;
}
