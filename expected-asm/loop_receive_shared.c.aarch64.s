# asmgate golden, format 1
# function: loop_receive_shared
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    stp    x29, x30, [sp, #-0x40]!
    mov    x29, sp
    stp    x23, x24, [sp, #0x30]
    cbz    x0, .L6
    mov    w23, w1
    stp    x19, x20, [sp, #0x10]
    mov    x20, x2
    lsr    x19, x3, #3
    stp    x21, x22, [sp, #0x20]
    mov    x21, x0
    mov    x22, x4
    mov    x24, #0
    nop
  .L1:                                  <- loop of 23 instructions
┌   mov    x1, x22
│   mov    w0, w23
│   mov    x2, #8
│   bl     read                         <- every trip calls read
│   add    x24, x24, x0                 <- folds the result into the accumulator (x24)
│   cmp    x0, #0
│   b.le   .L4                          <- excused: only a failed call takes one side
│   mov    x3, #0
│   cbz    x19, .L3
│   mov    x1, #0
│ .L2:                                  <- loop of 5 instructions
│┌  ldr    x5, [x20, x1, lsl #3]
││  add    x1, x1, #8
││  add    x3, x3, x5
││  cmp    x1, x19
│└  b.lo   .L2
│ .L3:
│   str    x3, [x22]
│   mov    x1, x22
│   mov    w0, w23
│   mov    x2, #8
│   bl     write                        <- every trip calls write
│   add    x24, x24, x0                 <- folds the result into the accumulator (x24)
│   subs   x21, x21, #1
└   b.ne   .L1
  .L4:
    ldp    x19, x20, [sp, #0x10]
    ldp    x21, x22, [sp, #0x20]
  .L5:
    mov    x0, x24
    ldp    x23, x24, [sp, #0x30]
    ldp    x29, x30, [sp], #0x40
    ret                                 <- returns the accumulator
  .L6:
    mov    x24, #0
    b      .L5
