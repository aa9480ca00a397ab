# asmgate golden, format 1
# function: loop_call
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x30]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   cbz    x0, .L2
   mov    x19, x0
   str    x21, [sp, #0x20]
   mov    x21, x1
   mov    x20, #0
 .L1:                                  <- loop of 4 instructions
┌  blr    x21                          <- every trip calls the function in argument 2
│  add    x20, x20, x0                 <- folds the result into the accumulator (x20)
│  subs   x19, x19, #1
└  b.ne   .L1
   ldr    x21, [sp, #0x20]
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x30
   ret                                 <- returns the accumulator
 .L2:
   mov    x20, #0
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x30
   ret
