# asmgate golden, format 1
# function: loop_send_shared
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x50]!
   mov    x29, sp
   stp    x25, x26, [sp, #0x40]
   cbz    x0, .L5
   mov    x26, x0
   mov    x25, #0
   stp    x19, x20, [sp, #0x10]
   mov    x20, x4
   stp    x21, x22, [sp, #0x20]
   mov    x22, x2
   mov    w21, w1
   stp    x23, x24, [sp, #0x30]
   mov    x23, x3
   mov    x24, x5
   b      .L2
 .L1:
┌  ldr    x0, [x20]
│  subs   x26, x26, #1
│  add    x25, x25, x0
│  b.eq   .L3
│.L2:                                  <- loop of 21 instructions
│  mov    x2, x23
│  mov    x1, x22
│  mov    x0, x24
│  bl     memcpy                       <- every trip calls memcpy
│  mov    x1, x20
│  mov    x2, #8
│  mov    w0, w21
│  bl     write                        <- every trip calls write
│  mov    x19, x0
│  mov    x1, x20
│  mov    w0, w21
│  mov    x2, #8
│  bl     read                         <- every trip calls read
│  add    x19, x19, x0
│  add    x25, x25, x19                <- folds the result into the accumulator (x25)
│  cmp    x0, #0
└  b.gt   .L1                          <- excused: only a failed call takes one side
 .L3:
   ldp    x19, x20, [sp, #0x10]
   ldp    x21, x22, [sp, #0x20]
   ldp    x23, x24, [sp, #0x30]
 .L4:
   mov    x0, x25
   ldp    x25, x26, [sp, #0x40]
   ldp    x29, x30, [sp], #0x50
   ret                                 <- returns it; returns the accumulator
 .L5:
   mov    x25, #0
   b      .L4
