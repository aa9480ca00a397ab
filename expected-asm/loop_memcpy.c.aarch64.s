# asmgate golden, format 1
# function: loop_memcpy
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x30]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   cbz    x0, .L2
   mov    x4, x2
   mov    x19, x3
   stp    x21, x22, [sp, #0x20]
   mov    x21, x0
   mov    x22, x1
   mov    x20, #0
 .L1:                                  <- loop of 13 instructions
┌  mov    x2, x19
│  mov    x1, x22
│  mov    x0, x4
│  bl     memcpy                       <- every trip calls memcpy
│  mov    x4, x0
│  ldrb   w3, [x0]                     <- loads the bytes that memcpy wrote
│  add    x0, x0, x19
│  subs   x21, x21, #1
│  add    x3, x3, x19
│  ldurb  w0, [x0, #-1]                <- loads the bytes that memcpy wrote
│  add    x20, x0, x20                 <- folds the bytes into the accumulator (x20)
│  add    x20, x3, x20                 <- folds the bytes into the accumulator (x20)
└  b.ne   .L1
   ldp    x21, x22, [sp, #0x20]
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x30
   ret                                 <- returns the accumulator
 .L2:
   mov    x20, #0
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x30
   ret
