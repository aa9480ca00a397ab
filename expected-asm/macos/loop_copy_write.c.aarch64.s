# asmgate golden, format 1
# function: loop_copy_write
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   sub    sp, sp, #0x70
   stp    x28, x27, [sp, #0x10]
   stp    x26, x25, [sp, #0x20]
   stp    x24, x23, [sp, #0x30]
   stp    x22, x21, [sp, #0x40]
   stp    x20, x19, [sp, #0x50]
   stp    x29, x30, [sp, #0x60]
   add    x29, sp, #0x60
   cbz    x0, .L2
   mov    x19, x5
   mov    x21, x3
   mov    x24, x0
   mov    x27, #0
   ldr    x25, [x3, #8]
   add    x26, x5, x25
   lsl    x20, x25, #1
   lsl    x28, x25, #2
   str    x4, [sp, #8]
   mov    x23, x2
   mov    x22, x1
 .L1:                                  <- loop of 28 instructions
┌  ldr    x1, [x21]
│  mov    x0, x19
│  mov    x2, x25
│  bl     memcpy                       <- every trip calls memcpy
│  ldr    x1, [x21, #0x10]
│  mov    x0, x26
│  mov    x2, x25
│  bl     memcpy                       <- every trip calls memcpy
│  ldr    x1, [x21, #0x20]
│  add    x0, x19, x20
│  mov    x2, x25
│  bl     memcpy                       <- every trip calls memcpy
│  ldr    x1, [x21, #0x30]
│  add    x0, x26, x20
│  mov    x2, x25
│  bl     memcpy                       <- every trip calls memcpy
│  mov    x0, x23
│  mov    x1, x19
│  mov    x2, x28
│  bl     write                        <- every trip calls write
│  add    x27, x0, x27                 <- folds the result into the accumulator (x27)
│  mov    x0, x22
│  ldr    x1, [sp, #8]
│  mov    x2, x28
│  bl     read                         <- every trip calls read
│  add    x27, x27, x0                 <- folds the result into the accumulator (x27)
│  subs   x24, x24, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x27, #0
 .L3:
   mov    x0, x27
   ldp    x29, x30, [sp, #0x60]
   ldp    x20, x19, [sp, #0x50]
   ldp    x22, x21, [sp, #0x40]
   ldp    x24, x23, [sp, #0x30]
   ldp    x26, x25, [sp, #0x20]
   ldp    x28, x27, [sp, #0x10]
   add    sp, sp, #0x70
   ret                                 <- returns the accumulator
