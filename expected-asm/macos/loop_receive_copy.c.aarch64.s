# asmgate golden, format 1
# function: loop_receive_copy
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

    sub    sp, sp, #0x70
    stp    x28, x27, [sp, #0x10]
    stp    x26, x25, [sp, #0x20]
    stp    x24, x23, [sp, #0x30]
    stp    x22, x21, [sp, #0x40]
    stp    x20, x19, [sp, #0x50]
    stp    x29, x30, [sp, #0x60]
    add    x29, sp, #0x60
    cbz    x0, .L7
    mov    x20, x4
    mov    x21, x3
    mov    x22, x2
    mov    x23, x1
    mov    x24, x0
    mov    x19, #0
    lsr    x25, x3, #3
    mov    w8, #8
    cmp    x25, #8
    csel   x8, x25, x8, hi
    sub    x8, x8, #1
    lsr    x8, x8, #3
    add    x26, x8, #1
    and    x27, x26, #0x3ffffffffffffffe
    lsl    x8, x27, #3
    str    x8, [sp, #8]
    add    x28, x2, #0x40
    b      .L3
  .L1:
┌   mov    x8, #0
│ .L2:
│   str    x8, [x20]
│   mov    x0, x23
│   mov    x1, x20
│   mov    w2, #8
│   bl     write                        <- every trip calls write
│   add    x19, x0, x19                 <- folds the result into the accumulator (x19)
│   subs   x24, x24, #1
│   b.eq   .L8
│ .L3:                                  <- loop of 44 instructions
│   mov    x0, x23
│   mov    x1, x22
│   mov    x2, x21
│   mov    w3, #0x40
│   bl     recv                         <- every trip calls recv
│   add    x19, x0, x19                 <- folds the result into the accumulator (x19)
│   cmp    x0, #1
│   b.lt   .L8                          <- excused: only a failed call takes one side
│   cmp    x21, #8
│   b.lo   .L1
│   cmp    x21, #0x48
│   b.hs   .L4
│   mov    x9, #0
│   mov    x8, #0
│   b      .L6
│ .L4:
│   mov    x8, #0
│   mov    x9, #0
│   mov    x10, x27
│   mov    x11, x28
│ .L5:                                  <- loop of 6 instructions
│┌  ldur   x12, [x11, #-0x40]
││  ldr    x13, [x11], #0x80
││  add    x8, x12, x8
││  add    x9, x13, x9
││  subs   x10, x10, #2
│└  b.ne   .L5
│   add    x8, x9, x8
│   ldr    x9, [sp, #8]
│   cmp    x26, x27
│   b.eq   .L2
│ .L6:                                  <- loop of 5 instructions
│┌  ldr    x10, [x22, x9, lsl #3]
││  add    x8, x10, x8
││  add    x9, x9, #8
││  cmp    x9, x25
│└  b.lo   .L6
└   b      .L2
  .L7:
    mov    x19, #0
  .L8:
    mov    x0, x19
    ldp    x29, x30, [sp, #0x60]
    ldp    x20, x19, [sp, #0x50]
    ldp    x22, x21, [sp, #0x40]
    ldp    x24, x23, [sp, #0x30]
    ldp    x26, x25, [sp, #0x20]
    ldp    x28, x27, [sp, #0x10]
    add    sp, sp, #0x70
    ret                                 <- returns the accumulator
