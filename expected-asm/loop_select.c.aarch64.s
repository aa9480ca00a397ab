# asmgate golden, format 1
# function: loop_select
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x60]!
   mov    x29, sp
   stp    x21, x22, [sp, #0x20]
   cbz    x0, .L2
   mov    x22, x1
   stp    x19, x20, [sp, #0x10]
   mov    x19, x0
   mov    x20, x3
   stp    x23, x24, [sp, #0x30]
   mov    x23, x2
   mov    x24, x4
   str    x25, [sp, #0x40]
   add    x25, sp, #0x50
   mov    x21, #0
 .L1:                                  <- loop of 14 instructions
┌  mov    x2, x24
│  mov    x1, x23
│  mov    x0, x20
│  stp    xzr, xzr, [sp, #0x50]
│  bl     memcpy
│  mov    x4, x25
│  mov    x1, x20
│  mov    w0, w22
│  mov    x3, #0
│  mov    x2, #0
│  bl     select                       <- every trip calls select
│  subs   x19, x19, #1
│  add    x21, x21, w0, sxtw           <- folds the result into the accumulator (x21)
└  b.ne   .L1
   ldp    x19, x20, [sp, #0x10]
   mov    x0, x21
   ldp    x21, x22, [sp, #0x20]
   ldp    x23, x24, [sp, #0x30]
   ldr    x25, [sp, #0x40]
   ldp    x29, x30, [sp], #0x60
   ret                                 <- returns the accumulator
 .L2:
   mov    x21, #0
   mov    x0, x21
   ldp    x21, x22, [sp, #0x20]
   ldp    x29, x30, [sp], #0x60
   ret
