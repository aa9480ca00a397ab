# asmgate golden, format 1
# function: loop_receive_copy
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    stp    x29, x30, [sp, #-0x50]!
    mov    x29, sp
    str    x25, [sp, #0x40]
    cbz    x0, .L6
    stp    x19, x20, [sp, #0x10]
    mov    x19, x2
    lsr    x20, x3, #3
    stp    x21, x22, [sp, #0x20]
    mov    x21, x0
    mov    w22, w1
    stp    x23, x24, [sp, #0x30]
    mov    x24, x3
    mov    x23, x4
    mov    x25, #0
    nop
  .L1:                                  <- loop of 24 instructions
┌   mov    x2, x24
│   mov    x1, x19
│   mov    w0, w22
│   mov    w3, #0x100
│   bl     recv                         <- every trip calls recv
│   add    x25, x25, x0                 <- folds the result into the accumulator (x25)
│   cmp    x0, #0
│   b.le   .L4                          <- excused: only a failed call takes one side
│   mov    x5, #0
│   cbz    x20, .L3
│   mov    x1, #0
│   nop
│ .L2:                                  <- loop of 5 instructions
│┌  ldr    x6, [x19, x1, lsl #3]
││  add    x1, x1, #8
││  add    x5, x5, x6
││  cmp    x1, x20
│└  b.lo   .L2
│ .L3:
│   str    x5, [x23]
│   mov    x1, x23
│   mov    w0, w22
│   mov    x2, #8
│   bl     write                        <- every trip calls write
│   add    x25, x25, x0                 <- folds the result into the accumulator (x25)
│   subs   x21, x21, #1
└   b.ne   .L1
  .L4:
    ldp    x19, x20, [sp, #0x10]
    ldp    x21, x22, [sp, #0x20]
    ldp    x23, x24, [sp, #0x30]
  .L5:
    mov    x0, x25
    ldr    x25, [sp, #0x40]
    ldp    x29, x30, [sp], #0x50
    ret                                 <- returns the accumulator
  .L6:
    mov    x25, #0
    b      .L5
