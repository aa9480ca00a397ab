/* The `fault` suite's loops, which touch one byte in each stride of memory. */
#include "loop.h"

uint64_t NAME(loop_store)(uint64_t trips, volatile unsigned char *memory, size_t stride,
                          long value) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < trips; i++) {
        memory[i * stride] = value;
        sum += memory[i * stride];
    }
    return sum;
}

uint64_t NAME(loop_load)(uint64_t trips, const volatile unsigned char *memory, size_t stride) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < trips; i++)
        sum += memory[i * stride];
    return sum;
}
