/* The two ends of a 4-byte round trip, for the `switch` and `ipc` suites.
 *
 * A loop that can block stops at the first failed read, so that a dead peer or a signal ends it. */
#include "loop.h"

uint64_t NAME(loop_round_trip)(uint64_t trips, long in, long out, uint32_t *word) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < trips; i++) {
        *word = i;
        sum += write(out, word, sizeof *word);
        ssize_t got = read(in, word, sizeof *word);
        sum += got;
        if (got <= 0)
            break;
        sum += *word;
    }
    return sum;
}

/* Answers each word with the next number, which shows that the word came this far. */
uint64_t NAME(loop_echo)(uint64_t trips, long in, long out, uint32_t *word) {
    uint64_t sum = 0;
    for (; trips > 0; trips--) {
        ssize_t got = read(in, word, sizeof *word);
        sum += got;
        if (got <= 0)
            break;
        ++*word;
        sum += write(out, word, sizeof *word);
    }
    return sum;
}
