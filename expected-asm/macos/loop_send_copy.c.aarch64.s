# asmgate golden, format 1
# function: loop_send_copy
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
   mov    x22, x2
   mov    x23, x1
   mov    x24, x0
   mov    x21, #0
 .L1:                                  <- loop of 18 instructions
┌  mov    x0, x23
│  mov    x1, x22
│  mov    x2, x20
│  bl     write                        <- every trip calls write
│  add    x21, x0, x21                 <- folds the result into the accumulator (x21)
│  cmp    x0, x20
│  b.lt   .L3                          <- excused: only a failed call takes one side
│  mov    x0, x23
│  mov    x1, x19
│  mov    w2, #8
│  bl     read                         <- every trip calls read
│  add    x21, x0, x21                 <- folds the result into the accumulator (x21)
│  cmp    x0, #1
│  b.lt   .L3                          <- excused: only a failed call takes one side
│  ldr    x8, [x19]
│  add    x21, x8, x21
│  subs   x24, x24, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x21, #0
 .L3:
   mov    x0, x21
   ldp    x29, x30, [sp, #0x30]
   ldp    x20, x19, [sp, #0x20]
   ldp    x22, x21, [sp, #0x10]
   ldp    x24, x23, [sp], #0x40
   ret                                 <- returns the accumulator
