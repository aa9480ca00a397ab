# asmgate golden, format 1
# function: loop_io_uring
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    mov    x10, x2
    mov    x11, x0
    mov    x12, x1
    mov    x2, x3
    cbz    x0, .L4
    mov    w13, w3
    mov    x6, #0
    nop
  .L1:                                  <- loop of 29 instructions
┌   ldr    x0, [x10]
│   ldr    w4, [x0]
│   add    w4, w13, w4
│   stlr   w4, [x0]
│   mov    x0, x12
│   mov    x1, x2
│   mov    x8, #0x1aa
│   mov    x3, #1
│   mov    x4, #0
│   svc    #0                           <- every trip makes the io_uring_enter system call
│   ldr    x3, [x10, #0x10]
│   add    x6, x6, x0                   <- folds the result into the accumulator (x6)
│   ldar   w7, [x3]
│   ldr    x0, [x10, #8]
│   ldr    w4, [x0]
│   cmp    w7, w4
│   b.eq   .L3
│   ldr    x9, [x10, #0x18]
│   ldr    w8, [x10, #0x20]
│   nop
│ .L2:                                  <- loop of 7 instructions
│┌  and    w5, w8, w4
││  add    w4, w4, #1
││  add    x5, x9, x5, lsl #4
││  ldrsw  x5, [x5, #8]
││  add    x6, x6, x5
││  cmp    w7, w4
│└  b.ne   .L2
│ .L3:
│   stlr   w7, [x0]
│   subs   x11, x11, #1
└   b.ne   .L1
    mov    x0, x6
    ret                                 <- returns the accumulator
  .L4:
    mov    x6, #0
    mov    x0, x6
    ret
