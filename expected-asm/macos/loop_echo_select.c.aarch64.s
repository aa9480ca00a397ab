# asmgate golden, format 1
# function: loop_echo_select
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
 .L1:                                  <- loop of 24 instructions
┌  add    w0, w22, #1
│  mov    x1, x19
│  mov    x2, #0
│  mov    x3, #0
│  mov    x4, #0
│  bl     select                       <- every trip calls select
│  add    x24, x24, w0, sxtw           <- folds the result into the accumulator (x24)
│  mov    x0, x22
│  mov    x1, x20
│  mov    w2, #4
│  bl     read                         <- every trip calls read
│  add    x24, x24, x0                 <- folds the result into the accumulator (x24)
│  cmp    x0, #1
│  b.lt   .L3                          <- excused: only a failed call takes one side
│  ldr    w8, [x20]
│  add    w8, w8, #1
│  str    w8, [x20]
│  mov    x0, x21
│  mov    x1, x20
│  mov    w2, #4
│  bl     write                        <- every trip calls write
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
