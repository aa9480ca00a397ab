# asmgate golden, format 1
# function: loop_send_copy
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x40]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   cbz    x0, .L5
   mov    x20, x0
   mov    x19, #0
   stp    x21, x22, [sp, #0x20]
   mov    x22, x3
   mov    w21, w1
   stp    x23, x24, [sp, #0x30]
   mov    x24, x2
   mov    x23, x4
   b      .L2
 .L1:
┌  bl     read                         <- every trip calls read
│  add    x19, x19, x0                 <- folds the result into the accumulator (x19)
│  cmp    x0, #0
│  b.le   .L3                          <- excused: only a failed call takes one side
│  ldr    x0, [x23]
│  subs   x20, x20, #1
│  add    x19, x19, x0
│  b.eq   .L3
│.L2:                                  <- loop of 19 instructions
│  mov    x2, x22
│  mov    x1, x24
│  mov    w0, w21
│  bl     write                        <- every trip calls write
│  mov    x5, x0
│  mov    x1, x23
│  mov    w0, w21
│  add    x19, x19, x5                 <- folds the result into the accumulator (x19)
│  mov    x2, #8
│  cmp    x22, x5
└  b.le   .L1                          <- excused: only a failed call takes one side
 .L3:
   ldp    x21, x22, [sp, #0x20]
   ldp    x23, x24, [sp, #0x30]
 .L4:
   mov    x0, x19
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x40
   ret                                 <- returns the accumulator
 .L5:
   mov    x19, #0
   b      .L4
