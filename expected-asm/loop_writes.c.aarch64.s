# asmgate golden, format 1
# function: loop_writes
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x50]!
   mov    x29, sp
   stp    x25, x26, [sp, #0x40]
   cbz    x0, .L2
   mov    x26, x0
   stp    x19, x20, [sp, #0x10]
   mov    x19, x3
   stp    x21, x22, [sp, #0x20]
   mov    w22, w2
   mov    x25, #0
   stp    x23, x24, [sp, #0x30]
   mov    x24, x4
   mov    w23, w1
   nop
 .L1:                                  <- loop of 26 instructions
┌  ldp    x1, x2, [x19]
│  mov    w0, w22
│  bl     write                        <- every trip calls write
│  mov    x21, x0
│  ldp    x1, x2, [x19, #0x10]
│  mov    w0, w22
│  bl     write                        <- every trip calls write
│  add    x21, x21, x0
│  ldp    x1, x2, [x19, #0x20]
│  mov    w0, w22
│  bl     write                        <- every trip calls write
│  mov    x20, x0
│  ldp    x1, x2, [x19, #0x30]
│  mov    w0, w22
│  bl     write                        <- every trip calls write
│  add    x20, x20, x0
│  ldr    x2, [x19, #8]
│  add    x20, x20, x21
│  mov    x1, x24
│  mov    w0, w23
│  lsl    x2, x2, #2
│  bl     read                         <- every trip calls read
│  add    x25, x0, x25                 <- folds the result into the accumulator (x25)
│  subs   x26, x26, #1
│  add    x25, x20, x25
└  b.ne   .L1
   ldp    x19, x20, [sp, #0x10]
   mov    x0, x25
   ldp    x21, x22, [sp, #0x20]
   ldp    x23, x24, [sp, #0x30]
   ldp    x25, x26, [sp, #0x40]
   ldp    x29, x30, [sp], #0x50
   ret                                 <- returns it; returns the accumulator
 .L2:
   mov    x25, #0
   mov    x0, x25
   ldp    x25, x26, [sp, #0x40]
   ldp    x29, x30, [sp], #0x50
   ret
