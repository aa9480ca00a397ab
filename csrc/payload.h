/* What every receiver of a large payload does with it, whichever way it came. */
#ifndef ASMGATE_PAYLOAD_H
#define ASMGATE_PAYLOAD_H

#include "loop.h"

INLINE uint64_t sum_lines(const uint64_t *payload, size_t length) {
    uint64_t sum = 0;
    for (size_t word = 0; word < length / 8; word += 8)
        sum += payload[word];
    return sum;
}

#endif
