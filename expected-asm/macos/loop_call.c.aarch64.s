# asmgate golden, format 1
# function: loop_call
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   stp    x22, x21, [sp, #-0x30]!
   stp    x20, x19, [sp, #0x10]
   stp    x29, x30, [sp, #0x20]
   add    x29, sp, #0x20
   cbz    x0, .L2
   mov    x19, x1
   mov    x20, x0
   mov    x21, #0
 .L1:                                  <- loop of 4 instructions
┌  blr    x19                          <- every trip calls the function in argument 2
│  add    x21, x0, x21                 <- folds the result into the accumulator (x21)
│  subs   x20, x20, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x21, #0
 .L3:
   mov    x0, x21
   ldp    x29, x30, [sp, #0x20]
   ldp    x20, x19, [sp, #0x10]
   ldp    x22, x21, [sp], #0x30
   ret                                 <- returns the accumulator
