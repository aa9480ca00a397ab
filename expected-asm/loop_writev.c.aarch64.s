# asmgate golden, format 1
# function: loop_writev
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x50]!
   mov    x29, sp
   stp    x21, x22, [sp, #0x20]
   cbz    x0, .L2
   mov    x21, x3
   stp    x19, x20, [sp, #0x10]
   mov    x20, x0
   stp    x23, x24, [sp, #0x30]
   mov    w24, w2
   mov    w23, w1
   str    x25, [sp, #0x40]
   mov    x25, x4
   mov    x22, #0
   nop
 .L1:                                  <- loop of 14 instructions
┌  mov    x1, x21
│  mov    w2, #4
│  mov    w0, w24
│  bl     writev                       <- every trip calls writev
│  ldr    x2, [x21, #8]
│  mov    x19, x0
│  mov    x1, x25
│  mov    w0, w23
│  lsl    x2, x2, #2
│  bl     read                         <- every trip calls read
│  add    x19, x19, x0
│  subs   x20, x20, #1
│  add    x22, x22, x19                <- folds the result into the accumulator (x22)
└  b.ne   .L1
   ldp    x19, x20, [sp, #0x10]
   mov    x0, x22
   ldp    x21, x22, [sp, #0x20]
   ldp    x23, x24, [sp, #0x30]
   ldr    x25, [sp, #0x40]
   ldp    x29, x30, [sp], #0x50
   ret                                 <- returns it; returns the accumulator
 .L2:
   mov    x22, #0
   mov    x0, x22
   ldp    x21, x22, [sp, #0x20]
   ldp    x29, x30, [sp], #0x50
   ret
