# asmgate golden, format 1
# function: loop_echo_select
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x50]!
   mov    x29, sp
   stp    x25, x26, [sp, #0x40]
   cbz    x0, .L5
   add    w25, w1, #1
   mov    x26, #0
   stp    x19, x20, [sp, #0x10]
   mov    x20, x3
   stp    x21, x22, [sp, #0x20]
   mov    x21, x0
   mov    x22, x1
   stp    x23, x24, [sp, #0x30]
   mov    x23, x2
   mov    x24, x4
   b      .L2
 .L1:
┌  ldr    w3, [x20]
│  add    w3, w3, #1
│  str    w3, [x20]
│  bl     write                        <- every trip calls write
│  add    x26, x26, x0                 <- folds the result into the accumulator (x26)
│  subs   x21, x21, #1
│  b.eq   .L3
│.L2:                                  <- loop of 26 instructions
│  mov    x4, #0
│  mov    x3, #0
│  mov    x1, x24
│  mov    x2, #0
│  mov    w0, w25
│  bl     select                       <- every trip calls select
│  mov    w19, w0
│  mov    x1, x20
│  mov    x2, #4
│  mov    w0, w22
│  bl     read                         <- every trip calls read
│  mov    x5, x0
│  add    x19, x5, w19, sxtw
│  mov    x1, x20
│  mov    w0, w23
│  add    x26, x26, x19                <- folds the result into the accumulator (x26)
│  mov    x2, #4
│  cmp    x5, #0
└  b.gt   .L1                          <- excused: only a failed call takes one side
 .L3:
   ldp    x19, x20, [sp, #0x10]
   ldp    x21, x22, [sp, #0x20]
   ldp    x23, x24, [sp, #0x30]
 .L4:
   mov    x0, x26
   ldp    x25, x26, [sp, #0x40]
   ldp    x29, x30, [sp], #0x50
   ret                                 <- returns it; returns the accumulator
 .L5:
   mov    x26, #0
   b      .L4
