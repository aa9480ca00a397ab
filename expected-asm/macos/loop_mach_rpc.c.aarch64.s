# asmgate golden, format 1
# function: loop_mach_rpc
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   stp    d9, d8, [sp, #-0x50]!
   stp    x24, x23, [sp, #0x10]
   stp    x22, x21, [sp, #0x20]
   stp    x20, x19, [sp, #0x30]
   stp    x29, x30, [sp, #0x40]
   add    x29, sp, #0x40
   cbz    x0, .L2
   mov    x19, x3
   mov    x20, x2
   mov    x21, x1
   mov    x23, #0
   mov    x22, #0
   sub    x24, x0, #1
   adrp   x8, __literal8
   ldr    d8, [x8, :lo12:__literal8]  ; = 0x1513
 .L1:                                  <- loop of 20 instructions
┌  str    d8, [x19]
│  stp    w21, w20, [x19, #8]
│  str    xzr, [x19, #0x10]
│  str    w23, [x19, #0x18]
│  mov    x0, x19
│  mov    w1, #0x443
│  mov    w2, #0x1c
│  mov    w3, #0x80
│  mov    x4, x20
│  mov    w5, #0
│  mov    w6, #0
│  bl     mach_msg                     <- every trip calls mach_msg
│  add    x8, x22, w0, uxtw            <- folds the result into the accumulator (x22)
│  ldr    w9, [x19, #0x18]
│  add    x22, x8, x9
│  cbnz   w0, .L3
│  add    x8, x23, #1
│  cmp    x24, x23
│  mov    x23, x8
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x22, #0
 .L3:
   mov    x0, x22
   ldp    x29, x30, [sp, #0x40]
   ldp    x20, x19, [sp, #0x30]
   ldp    x22, x21, [sp, #0x20]
   ldp    x24, x23, [sp, #0x10]
   ldp    d9, d8, [sp], #0x50
   ret                                 <- returns the accumulator
