# asmgate golden, format 1
# function: loop_round_trip
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x50]!
   mov    x29, sp
   stp    x21, x22, [sp, #0x20]
   cbz    x0, .L5
   mov    w22, w1
   mov    x21, #0
   stp    x19, x20, [sp, #0x10]
   mov    x20, x3
   stp    x23, x24, [sp, #0x30]
   mov    x24, x0
   mov    w23, w2
   str    x25, [sp, #0x40]
   mov    x25, #0
   b      .L2
 .L1:
┌  ldr    w0, [x20]
│  add    x21, x21, x0
│  cmp    x24, x25
│  b.eq   .L3
│.L2:                                  <- loop of 19 instructions
│  str    w25, [x20]
│  mov    x1, x20
│  mov    x2, #4
│  mov    w0, w23
│  bl     write                        <- every trip calls write
│  mov    x19, x0
│  mov    x1, x20
│  mov    w0, w22
│  mov    x2, #4
│  bl     read                         <- every trip calls read
│  add    x19, x19, x0
│  add    x25, x25, #1
│  add    x21, x21, x19                <- folds the result into the accumulator (x21)
│  cmp    x0, #0
└  b.gt   .L1                          <- excused: only a failed call takes one side
 .L3:
   ldp    x19, x20, [sp, #0x10]
   ldp    x23, x24, [sp, #0x30]
   ldr    x25, [sp, #0x40]
 .L4:
   mov    x0, x21
   ldp    x21, x22, [sp, #0x20]
   ldp    x29, x30, [sp], #0x50
   ret                                 <- returns it; returns the accumulator
 .L5:
   mov    x21, #0
   b      .L4
