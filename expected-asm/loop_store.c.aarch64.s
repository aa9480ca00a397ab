# asmgate golden, format 1
# function: loop_store
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x6, x0
   cbz    x0, .L2
   and    w5, w3, #0xff
   mov    x0, #0
   mov    x3, #0
   nop
 .L1:                                  <- loop of 7 instructions
┌  strb   w5, [x1]                     <- every trip stores through argument 2
│  add    x3, x3, #1
│  ldrb   w4, [x1]                     <- every trip loads through argument 2
│  add    x1, x1, x2
│  add    x0, x0, w4, uxtb             <- folds the result into the accumulator (x0)
│  cmp    x6, x3
└  b.ne   .L1
   ret                                 <- returns the accumulator
 .L2:
   mov    x0, #0
   ret
