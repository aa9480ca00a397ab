# asmgate golden, format 1
# function: loop_echo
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
   mov    x19, x3
   mov    x20, x2
   mov    x21, x1
   mov    x22, x0
   mov    x23, #0
 .L1:                                  <- loop of 17 instructions
┌  mov    x0, x21
│  mov    x1, x19
│  mov    w2, #4
│  bl     read                         <- every trip calls read
│  add    x23, x0, x23                 <- folds the result into the accumulator (x23)
│  cmp    x0, #1
│  b.lt   .L3                          <- excused: only a failed call takes one side
│  ldr    w8, [x19]
│  add    w8, w8, #1
│  str    w8, [x19]
│  mov    x0, x20
│  mov    x1, x19
│  mov    w2, #4
│  bl     write                        <- every trip calls write
│  add    x23, x0, x23                 <- folds the result into the accumulator (x23)
│  subs   x22, x22, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x23, #0
 .L3:
   mov    x0, x23
   ldp    x29, x30, [sp, #0x30]
   ldp    x20, x19, [sp, #0x20]
   ldp    x22, x21, [sp, #0x10]
   ldp    x24, x23, [sp], #0x40
   ret                                 <- returns the accumulator
