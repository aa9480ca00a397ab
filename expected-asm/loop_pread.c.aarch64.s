# asmgate golden, format 1
# function: loop_pread
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x50]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   cbz    x0, .L2
   stp    x23, x24, [sp, #0x30]
   sub    x23, x3, #1
   mov    x20, x0
   mov    x24, x3
   add    x23, x2, x23
   stp    x21, x22, [sp, #0x20]
   mov    x21, x2
   mov    w22, w1
   str    x25, [sp, #0x40]
   mov    x25, x4
   mov    x19, #0
   nop
 .L1:                                  <- loop of 12 instructions
┌  mov    x3, x25
│  mov    x2, x24
│  mov    x1, x21
│  mov    w0, w22
│  bl     pread                        <- every trip calls pread
│  add    x19, x0, x19                 <- folds the result into the accumulator (x19)
│  ldrb   w5, [x21]                    <- loads the bytes that pread wrote
│  subs   x20, x20, #1
│  ldrb   w0, [x23]                    <- loads the bytes that pread wrote
│  add    x5, x5, x0
│  add    x19, x5, x19                 <- folds the bytes into the accumulator (x19)
└  b.ne   .L1
   ldp    x21, x22, [sp, #0x20]
   mov    x0, x19
   ldp    x19, x20, [sp, #0x10]
   ldp    x23, x24, [sp, #0x30]
   ldr    x25, [sp, #0x40]
   ldp    x29, x30, [sp], #0x50
   ret                                 <- returns the accumulator
 .L2:
   mov    x19, #0
   mov    x0, x19
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x50
   ret
