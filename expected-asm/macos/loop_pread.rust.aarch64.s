# asmgate golden, format 1
# function: loop_pread
# arch: aarch64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   stp    x26, x25, [sp, #-0x50]!
   stp    x24, x23, [sp, #0x10]
   stp    x22, x21, [sp, #0x20]
   stp    x20, x19, [sp, #0x30]
   stp    x29, x30, [sp, #0x40]
   add    x29, sp, #0x40
   cbz    x0, .L2
   mov    x19, x4
   mov    x20, x3
   mov    x21, x2
   mov    x22, x1
   mov    x23, x0
   mov    x24, #0
   add    x25, x2, x3
 .L1:                                  <- loop of 12 instructions
┌  mov    x0, x22
│  mov    x1, x21
│  mov    x2, x20
│  mov    x3, x19
│  bl     pread                        <- every trip calls pread
│  ldrb   w8, [x21]                    <- loads the bytes that pread wrote
│  add    x9, x0, x24                  <- folds the result into the accumulator (x24)
│  add    x8, x9, x8                   <- folds the bytes into the accumulator (x24)
│  ldurb  w9, [x25, #-1]               <- loads the bytes that pread wrote
│  add    x24, x8, x9                  <- folds the bytes into the accumulator (x24)
│  subs   x23, x23, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x24, #0
 .L3:
   mov    x0, x24
   ldp    x29, x30, [sp, #0x40]
   ldp    x20, x19, [sp, #0x30]
   ldp    x22, x21, [sp, #0x20]
   ldp    x24, x23, [sp, #0x10]
   ldp    x26, x25, [sp], #0x50
   ret                                 <- returns the accumulator
