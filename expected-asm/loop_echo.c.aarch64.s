# asmgate golden, format 1
# function: loop_echo
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x40]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   cbz    x0, .L5
   mov    x19, x3
   mov    x20, #0
   stp    x21, x22, [sp, #0x20]
   mov    x21, x0
   mov    x22, x2
   str    x23, [sp, #0x30]
   mov    w23, w1
   b      .L2
 .L1:
┌  ldr    w3, [x19]
│  add    w3, w3, #1
│  str    w3, [x19]
│  bl     write                        <- every trip calls write
│  add    x20, x20, x0                 <- folds the result into the accumulator (x20)
│  subs   x21, x21, #1
│  b.eq   .L3
│.L2:                                  <- loop of 18 instructions
│  mov    x1, x19
│  mov    x2, #4
│  mov    w0, w23
│  bl     read                         <- every trip calls read
│  mov    x4, x0
│  mov    x1, x19
│  mov    w0, w22
│  add    x20, x20, x4                 <- folds the result into the accumulator (x20)
│  mov    x2, #4
│  cmp    x4, #0
└  b.gt   .L1                          <- excused: only a failed call takes one side
 .L3:
   ldp    x21, x22, [sp, #0x20]
   ldr    x23, [sp, #0x30]
 .L4:
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x40
   ret                                 <- returns the accumulator
 .L5:
   mov    x20, #0
   b      .L4
