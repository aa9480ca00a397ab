# asmgate golden, format 1
# function: loop_copy_write
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x70]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   stp    x23, x24, [sp, #0x30]
   ldr    x20, [x3, #8]
   cbz    x0, .L2
   lsl    x23, x20, #1
   stp    x27, x28, [sp, #0x50]
   add    x28, x5, x23
   add    x27, x28, x20
   mov    x19, x3
   stp    x21, x22, [sp, #0x20]
   mov    x21, x5
   lsl    x22, x20, #2
   stp    x25, x26, [sp, #0x40]
   mov    x26, x4
   mov    x25, x0
   mov    x24, #0
   sub    x0, x27, x23
   stp    w1, w2, [sp, #0x60]
   str    x0, [sp, #0x68]
   nop
 .L1:                                  <- loop of 29 instructions
┌  ldr    x1, [x19]
│  mov    x2, x20
│  mov    x0, x21
│  bl     memcpy                       <- every trip calls memcpy
│  ldr    x1, [x19, #0x10]
│  mov    x2, x20
│  ldr    x0, [sp, #0x68]
│  bl     memcpy                       <- every trip calls memcpy
│  ldr    x1, [x19, #0x20]
│  mov    x2, x20
│  mov    x0, x28
│  bl     memcpy                       <- every trip calls memcpy
│  ldr    x1, [x19, #0x30]
│  mov    x2, x20
│  mov    x0, x27
│  bl     memcpy                       <- every trip calls memcpy
│  ldr    w0, [sp, #0x64]
│  mov    x2, x22
│  mov    x1, x21
│  bl     write                        <- every trip calls write
│  mov    x23, x0
│  ldr    w0, [sp, #0x60]
│  mov    x2, x22
│  mov    x1, x26
│  bl     read                         <- every trip calls read
│  add    x3, x23, x0
│  subs   x25, x25, #1
│  add    x24, x24, x3                 <- folds the result into the accumulator (x24)
└  b.ne   .L1
   ldp    x19, x20, [sp, #0x10]
   mov    x0, x24
   ldp    x21, x22, [sp, #0x20]
   ldp    x23, x24, [sp, #0x30]
   ldp    x25, x26, [sp, #0x40]
   ldp    x27, x28, [sp, #0x50]
   ldp    x29, x30, [sp], #0x70
   ret                                 <- returns it; returns the accumulator
 .L2:
   mov    x24, #0
   mov    x0, x24
   ldp    x19, x20, [sp, #0x10]
   ldp    x23, x24, [sp, #0x30]
   ldp    x29, x30, [sp], #0x70
   ret
