# asmgate golden, format 1
# function: loop_preadv
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   stp    x24, x23, [sp, #-0x40]!
   stp    x22, x21, [sp, #0x10]
   stp    x20, x19, [sp, #0x20]
   stp    x29, x30, [sp, #0x30]
   add    x29, sp, #0x30
   cbz    x0, .L2
   mov    x19, x4
   mov    x20, x3
   mov    x21, x2
   mov    x22, x1
   mov    x23, x0
   mov    x24, #0
 .L1:                                  <- loop of 8 instructions
┌  mov    x0, x22
│  mov    x1, x21
│  mov    x2, x20
│  mov    x3, x19
│  bl     preadv                       <- every trip calls preadv
│  add    x24, x0, x24                 <- folds the result into the accumulator (x24)
│  subs   x23, x23, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x24, #0
 .L3:
   mov    x0, x24
   ldp    x29, x30, [sp, #0x30]
   ldp    x20, x19, [sp, #0x20]
   ldp    x22, x21, [sp, #0x10]
   ldp    x24, x23, [sp], #0x40
   ret                                 <- returns the accumulator
