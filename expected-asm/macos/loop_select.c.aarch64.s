# asmgate golden, format 1
# function: loop_select
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   sub    sp, sp, #0x50
   stp    x24, x23, [sp, #0x10]
   stp    x22, x21, [sp, #0x20]
   stp    x20, x19, [sp, #0x30]
   stp    x29, x30, [sp, #0x40]
   add    x29, sp, #0x40
   cbz    x0, .L2
   mov    x19, x4
   mov    x20, x3
   mov    x21, x2
   mov    x22, x1
   mov    x23, x0
   mov    x24, #0
 .L1:                                  <- loop of 14 instructions
┌  stp    xzr, xzr, [sp]
│  mov    x0, x20
│  mov    x1, x21
│  mov    x2, x19
│  bl     memcpy
│  mov    x4, sp
│  mov    x0, x22
│  mov    x1, x20
│  mov    x2, #0
│  mov    x3, #0
│  bl     select                       <- every trip calls select
│  add    x24, x24, w0, sxtw           <- folds the result into the accumulator (x24)
│  subs   x23, x23, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x24, #0
 .L3:
   mov    x0, x24
   ldp    x29, x30, [sp, #0x40]
   ldp    x20, x19, [sp, #0x30]
   ldp    x22, x21, [sp, #0x20]
   ldp    x24, x23, [sp, #0x10]
   add    sp, sp, #0x50
   ret                                 <- returns the accumulator
