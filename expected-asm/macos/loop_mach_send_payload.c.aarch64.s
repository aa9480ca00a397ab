# asmgate golden, format 1
# function: loop_mach_send_payload
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   stp    d9, d8, [sp, #-0x70]!
   stp    x28, x27, [sp, #0x10]
   stp    x26, x25, [sp, #0x20]
   stp    x24, x23, [sp, #0x30]
   stp    x22, x21, [sp, #0x40]
   stp    x20, x19, [sp, #0x50]
   stp    x29, x30, [sp, #0x60]
   add    x29, sp, #0x60
   cbz    x0, .L2
   mov    x19, x5
   mov    x20, x4
   mov    x21, x3
   mov    x22, x2
   mov    x23, x1
   mov    x24, #0
   sub    x8, x0, #1
   adrp   x9, __literal8
   ldr    d8, [x9, :lo12:__literal8]  ; = 0x80001513
   mov    w25, #1
   mov    w26, #0x1000100
 .L1:                                  <- loop of 21 instructions
┌  mov    x27, x8
│  str    d8, [x21]
│  stp    w23, w22, [x21, #8]
│  str    xzr, [x21, #0x10]
│  str    w25, [x21, #0x18]
│  stur   x20, [x21, #0x1c]
│  stp    w26, w19, [x21, #0x24]
│  mov    x0, x21
│  mov    w1, #0x443
│  mov    w2, #0x2c
│  mov    w3, #0x80
│  mov    x4, x22
│  mov    w5, #0
│  mov    w6, #0
│  bl     mach_msg                     <- every trip calls mach_msg
│  add    x8, x24, w0, uxtw            <- folds the result into the accumulator (x24)
│  ldr    x9, [x21, #0x18]
│  add    x24, x9, x8
│  cbnz   w0, .L3
│  sub    x8, x27, #1
└  cbnz   x27, .L1
   b      .L3
 .L2:
   mov    x24, #0
 .L3:
   mov    x0, x24
   ldp    x29, x30, [sp, #0x60]
   ldp    x20, x19, [sp, #0x50]
   ldp    x22, x21, [sp, #0x40]
   ldp    x24, x23, [sp, #0x30]
   ldp    x26, x25, [sp, #0x20]
   ldp    x28, x27, [sp, #0x10]
   ldp    d9, d8, [sp], #0x70
   ret                                 <- returns the accumulator
