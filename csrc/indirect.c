/* User code that makes no call: the `indirect` suite's walk, and the chains of arithmetic that
 * serve as its control and measure the clock rate. */
#include "loop.h"

/* Each load gives the index of the next, so no two overlap. */
uint64_t NAME(loop_walk)(uint64_t trips, const volatile uint64_t *links) {
    uint64_t sum = 0, at = 0;
    for (; trips > 0; trips--) {
        at = links[at];
        sum += at;
    }
    return sum;
}

/* The operand is a register, since some cores add constants while renaming, in no cycle at all. */
#if defined(__x86_64__)
#define ADD "add %1, %0\n"
#define MULTIPLY "imul %1, %0\n"
#else
#define ADD "add %0, %0, %1\n"
#define MULTIPLY "mul %0, %0, %1\n"
#endif

#define FOUR(text) text text text text
#define SIXTEEN(text) FOUR(FOUR(text))

uint64_t NAME(loop_add_chain)(uint64_t trips, uint64_t step) {
    uint64_t sum = 0;
    for (; trips > 0; trips--)
        __asm__ volatile(SIXTEEN(ADD) : "+&r"(sum) : "r"(step) : "cc");
    return sum;
}

uint64_t NAME(loop_multiply_chain)(uint64_t trips, uint64_t factor) {
    uint64_t product = 1;
    for (; trips > 0; trips--)
        __asm__ volatile(SIXTEEN(MULTIPLY) : "+&r"(product) : "r"(factor) : "cc");
    return product;
}
