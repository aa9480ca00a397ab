# asmgate golden, format 1
# function: loop_memcpy
# arch: aarch64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   stp    x24, x23, [sp, #-0x40]!
   stp    x22, x21, [sp, #0x10]
   stp    x20, x19, [sp, #0x20]
   stp    x29, x30, [sp, #0x30]
   add    x29, sp, #0x30
   cbz    x0, .L2
   mov    x19, x3
   mov    x20, x2
   mov    x21, x1
   mov    x22, x0
   mov    x23, #0
   sub    x24, x2, #1
 .L1:                                  <- loop of 11 instructions
┌  mov    x0, x20
│  mov    x1, x21
│  mov    x2, x19
│  bl     memcpy                       <- every trip calls memcpy
│  ldrb   w8, [x20]                    <- loads the bytes that memcpy wrote
│  add    x9, x19, x23
│  add    x8, x9, x8                   <- folds the bytes into the accumulator (x23)
│  ldrb   w9, [x24, x19]               <- loads the bytes that memcpy wrote
│  add    x23, x8, x9                  <- folds the bytes into the accumulator (x23)
│  subs   x22, x22, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x23, #0
 .L3:
   mov    x0, x23
   ldp    x29, x30, [sp, #0x30]
   ldp    x20, x19, [sp, #0x20]
   ldp    x22, x21, [sp, #0x10]
   ldp    x24, x23, [sp], #0x40
   ret                                 <- returns the accumulator
