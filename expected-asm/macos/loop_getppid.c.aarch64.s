# asmgate golden, format 1
# function: loop_getppid
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   stp    x20, x19, [sp, #-0x20]!
   stp    x29, x30, [sp, #0x10]
   add    x29, sp, #0x10
   cbz    x0, .L2
   mov    x19, x0
   mov    x20, #0
 .L1:                                  <- loop of 4 instructions
┌  bl     getppid                      <- every trip calls getppid
│  add    x20, x20, w0, sxtw           <- folds the result into the accumulator (x20)
│  subs   x19, x19, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x20, #0
 .L3:
   mov    x0, x20
   ldp    x29, x30, [sp, #0x10]
   ldp    x20, x19, [sp], #0x20
   ret                                 <- returns the accumulator
