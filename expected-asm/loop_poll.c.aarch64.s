# asmgate golden, format 1
# function: loop_poll
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x30]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   cbz    x0, .L2
   mov    x19, x0
   stp    x21, x22, [sp, #0x20]
   mov    x21, x1
   mov    x22, x2
   mov    x20, #0
   nop
 .L1:                                  <- loop of 7 instructions
┌  mov    x1, x22
│  mov    x0, x21
│  mov    w2, #0
│  bl     poll                         <- every trip calls poll
│  subs   x19, x19, #1
│  add    x20, x20, w0, sxtw           <- folds the result into the accumulator (x20)
└  b.ne   .L1
   ldp    x21, x22, [sp, #0x20]
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x30
   ret                                 <- returns the accumulator
 .L2:
   mov    x20, #0
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x30
   ret
