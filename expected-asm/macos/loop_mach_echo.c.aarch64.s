# asmgate golden, format 1
# function: loop_mach_echo
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   stp    d9, d8, [sp, #-0x40]!
   stp    x22, x21, [sp, #0x10]
   stp    x20, x19, [sp, #0x20]
   stp    x29, x30, [sp, #0x30]
   add    x29, sp, #0x30
   cbz    x0, .L2
   mov    x19, x2
   mov    x20, x1
   mov    x22, x0
   ldr    w4, [x1]
   mov    x0, x2
   mov    w1, #0x402
   mov    w2, #0
   mov    w3, #0x80
   mov    w5, #0
   mov    w6, #0
   bl     mach_msg
   mov    w21, w0
   cbnz   w0, .L3
   adrp   x8, __literal8
   ldr    d8, [x8, :lo12:__literal8]  ; = 0x12
 .L1:                                  <- loop of 18 instructions
┌  str    d8, [x19]
│  str    xzr, [x19, #0x10]
│  str    wzr, [x19, #0xc]
│  ldr    w8, [x19, #0x18]
│  add    w8, w8, #1
│  str    w8, [x19, #0x18]
│  subs   x22, x22, #1
│  b.eq   .L3
│  ldr    w4, [x20]
│  mov    x0, x19
│  mov    w1, #0x443
│  mov    w2, #0x1c
│  mov    w3, #0x80
│  mov    w5, #0
│  mov    w6, #0
│  bl     mach_msg                     <- every trip calls mach_msg
│  add    x21, x21, w0, uxtw           <- folds the result into the accumulator (x21)
└  cbz    w0, .L1
   b      .L3
 .L2:
   mov    x21, #0
 .L3:
   mov    x0, x21
   ldp    x29, x30, [sp, #0x30]
   ldp    x20, x19, [sp, #0x20]
   ldp    x22, x21, [sp, #0x10]
   ldp    d9, d8, [sp], #0x40
   ret                                 <- returns the accumulator
