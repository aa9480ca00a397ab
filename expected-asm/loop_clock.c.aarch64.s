# asmgate golden, format 1
# function: loop_clock
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x40]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   cbz    x0, .L2
   mov    x19, x0
   str    x21, [sp, #0x20]
   add    x21, sp, #0x30
   mov    x20, #0
   nop
 .L1:                                  <- loop of 7 instructions
┌  mov    x1, x21
│  mov    w0, #1
│  bl     clock_gettime                <- every trip calls clock_gettime
│  ldr    x0, [sp, #0x38]              <- loads the bytes that clock_gettime wrote
│  subs   x19, x19, #1
│  add    x20, x20, x0                 <- folds the bytes into the accumulator (x20)
└  b.ne   .L1
   ldr    x21, [sp, #0x20]
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x40
   ret                                 <- returns the accumulator
 .L2:
   mov    x20, #0
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x40
   ret
