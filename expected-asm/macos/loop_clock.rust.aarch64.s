# asmgate golden, format 1
# function: loop_clock
# arch: aarch64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   sub    sp, sp, #0x30
   stp    x20, x19, [sp, #0x10]
   stp    x29, x30, [sp, #0x20]
   add    x29, sp, #0x20
   cbz    x0, .L2
   mov    x19, x0
   mov    x20, #0
 .L1:                                  <- loop of 7 instructions
┌  mov    x1, sp
│  mov    w0, #4
│  bl     clock_gettime                <- every trip calls clock_gettime
│  ldr    x8, [sp, #8]                 <- loads the bytes that clock_gettime wrote
│  add    x20, x8, x20                 <- folds the bytes into the accumulator (x20)
│  subs   x19, x19, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x20, #0
 .L3:
   mov    x0, x20
   ldp    x29, x30, [sp, #0x20]
   ldp    x20, x19, [sp, #0x10]
   add    sp, sp, #0x30
   ret                                 <- returns the accumulator
