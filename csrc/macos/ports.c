/* Joins a forked server to its parent by Mach ports. Nothing here is timed.
 *
 * A child inherits no port right by name. It does inherit its parent's exception ports, so the
 * parent leaves its reply port as that of an exception that nothing here raises. The child sends a
 * right to its own port there. Each function returns Mach's code. */
#include <mach/mach.h>
#include <stdint.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        kern_return_t result = (call);                                                             \
        if (result != KERN_SUCCESS)                                                                \
            return result;                                                                         \
    } while (0)

enum { MAILBOX = EXC_MASK_RPC_ALERT };

_Static_assert(sizeof(mach_port_t) == sizeof(uint32_t), "the runner keeps a name in a u32");

/* Makes a port that this task receives on, and can send to. */
kern_return_t asmgate_port_open(mach_port_t *port) {
    TRY(mach_port_allocate(mach_task_self(), MACH_PORT_RIGHT_RECEIVE, port));
    return mach_port_insert_right(mach_task_self(), *port, *port, MACH_MSG_TYPE_MAKE_SEND);
}

/* Gives up the send right under this name, and the receive right if there is one. */
kern_return_t asmgate_port_close(mach_port_t port, int receives) {
    if (receives)
        TRY(mach_port_mod_refs(mach_task_self(), port, MACH_PORT_RIGHT_RECEIVE, -1));
    return mach_port_deallocate(mach_task_self(), port);
}

/* Leaves a port for the children that are forked from now on. A null one takes it back. */
kern_return_t asmgate_port_bequeath(mach_port_t port) {
    return task_set_exception_ports(mach_task_self(), MAILBOX, port, EXCEPTION_DEFAULT,
                                    THREAD_STATE_NONE);
}

/* In the child: makes a set of `members` ports, or with 0 a lone port, to receive on as `service`.
 * The parent gets a right to the last port. */
kern_return_t asmgate_port_serve(uint32_t members, mach_port_t *service) {
    mach_port_t self = mach_task_self(), last = MACH_PORT_NULL;
    if (members == 0) {
        TRY(mach_port_allocate(self, MACH_PORT_RIGHT_RECEIVE, &last));
        *service = last;
    } else {
        TRY(mach_port_allocate(self, MACH_PORT_RIGHT_PORT_SET, service));
    }
    for (; members > 0; members--) {
        TRY(mach_port_allocate(self, MACH_PORT_RIGHT_RECEIVE, &last));
        TRY(mach_port_insert_member(self, last, *service));
    }

    exception_mask_t masks[EXC_TYPES_COUNT];
    mach_port_t parents[EXC_TYPES_COUNT];
    exception_behavior_t behaviors[EXC_TYPES_COUNT];
    thread_state_flavor_t flavors[EXC_TYPES_COUNT];
    mach_msg_type_number_t count = EXC_TYPES_COUNT;
    TRY(task_get_exception_ports(self, MAILBOX, masks, &count, parents, behaviors, flavors));
    if (count != 1)
        return KERN_FAILURE;

    mach_msg_header_t greeting = {
        .msgh_bits = MACH_MSGH_BITS(MACH_MSG_TYPE_MOVE_SEND, MACH_MSG_TYPE_MAKE_SEND),
        .msgh_remote_port = parents[0],
        .msgh_local_port = last,
    };
    return mach_msg(&greeting, MACH_SEND_MSG, sizeof greeting, 0, MACH_PORT_NULL,
                    MACH_MSG_TIMEOUT_NONE, MACH_PORT_NULL);
}

/* In the parent: waits on the port that it left, for the right to the child's. */
kern_return_t asmgate_port_accept(mach_port_t port, uint32_t milliseconds, mach_port_t *server) {
    mach_msg_empty_rcv_t greeting = {0};
    TRY(mach_msg(&greeting.header, MACH_RCV_MSG | MACH_RCV_TIMEOUT | MACH_RCV_INTERRUPT, 0,
                 sizeof greeting, port, milliseconds, MACH_PORT_NULL));
    *server = greeting.header.msgh_remote_port;
    return MACH_PORT_VALID(*server) ? KERN_SUCCESS : KERN_FAILURE;
}
