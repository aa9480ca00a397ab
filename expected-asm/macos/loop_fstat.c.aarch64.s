# asmgate golden, format 1
# function: loop_fstat
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   stp    x22, x21, [sp, #-0x30]!
   stp    x20, x19, [sp, #0x10]
   stp    x29, x30, [sp, #0x20]
   add    x29, sp, #0x20
   cbz    x0, .L2
   mov    x19, x2
   mov    x20, x1
   mov    x21, x0
   mov    x22, #0
 .L1:                                  <- loop of 8 instructions
┌  mov    x0, x20
│  mov    x1, x19
│  bl     fstat                        <- every trip calls fstat
│  add    x8, x22, w0, sxtw            <- folds the result into the accumulator (x22)
│  ldr    x9, [x19, #0x60]             <- loads the bytes that fstat wrote
│  add    x22, x8, x9                  <- folds the bytes into the accumulator (x22)
│  subs   x21, x21, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x22, #0
 .L3:
   mov    x0, x22
   ldp    x29, x30, [sp, #0x20]
   ldp    x20, x19, [sp, #0x10]
   ldp    x22, x21, [sp], #0x30
   ret                                 <- returns the accumulator
