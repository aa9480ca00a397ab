# asmgate golden, format 1
# function: loop_receive_memfd
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    stp    x29, x30, [sp, #-0x60]!
    mov    x29, sp
    stp    x19, x20, [sp, #0x10]
    cbz    x0, .L6
    mov    x20, x0
    stp    x21, x22, [sp, #0x20]
    mov    w22, w1
    stp    x23, x24, [sp, #0x30]
    mov    x24, x2
    mov    x23, x3
    stp    x25, x26, [sp, #0x40]
    mov    x25, x4
    lsr    x26, x3, #3
    mov    x19, #0
    str    x27, [sp, #0x50]
  .L1:                                  <- loop of 42 instructions
┌   mov    x1, x24
│   mov    w0, w22
│   mov    w2, #0
│   bl     recvmsg                      <- every trip calls recvmsg
│   add    x19, x19, x0                 <- folds the result into the accumulator (x19)
│   cmp    x0, #0
│   b.le   .L4                          <- excused: only a failed call takes one side
│   ldr    x4, [x24, #0x20]
│   mov    x1, x23
│   mov    x5, #0
│   mov    w3, #0x8001
│   mov    w2, #1
│   mov    x0, #0
│   ldr    w21, [x4, #0x10]
│   mov    w4, w21
│   bl     mmap                         <- every trip calls mmap
│   cmn    x0, #1
│   b.eq   .L4
│   mov    x5, #0
│   cbz    x26, .L3
│   mov    x1, #0
│   nop
│ .L2:                                  <- loop of 5 instructions
│┌  ldr    x6, [x0, x1, lsl #3]
││  add    x1, x1, #8
││  add    x5, x5, x6
││  cmp    x1, x26
│└  b.lo   .L2
│ .L3:
│   mov    x1, x23
│   str    x5, [x25]
│   bl     munmap                       <- every trip calls munmap
│   mov    w27, w0
│   mov    w0, w21
│   bl     close                        <- every trip calls close
│   sxtw   x3, w0
│   mov    x1, x25
│   add    x27, x3, w27, sxtw
│   mov    w0, w22
│   mov    x2, #8
│   bl     write                        <- every trip calls write
│   add    x0, x0, x19                  <- folds the result into the accumulator (x19)
│   subs   x20, x20, #1
│   add    x19, x27, x0
└   b.ne   .L1
  .L4:
    ldp    x21, x22, [sp, #0x20]
    ldp    x23, x24, [sp, #0x30]
    ldp    x25, x26, [sp, #0x40]
    ldr    x27, [sp, #0x50]
  .L5:
    mov    x0, x19
    ldp    x19, x20, [sp, #0x10]
    ldp    x29, x30, [sp], #0x60
    ret                                 <- returns the accumulator; returns it
  .L6:
    mov    x19, #0
    b      .L5
