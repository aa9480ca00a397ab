# asmgate golden, format 1
# function: loop_load
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x5, x0
   cbz    x0, .L2
   mov    x3, #0
   mov    x0, #0
 .L1:                                  <- loop of 6 instructions
┌  ldrb   w4, [x1]                     <- every trip loads through argument 2
│  add    x3, x3, #1
│  add    x1, x1, x2
│  add    x0, x0, w4, uxtb             <- folds the result into the accumulator (x0)
│  cmp    x5, x3
└  b.ne   .L1
   ret                                 <- returns the accumulator
 .L2:
   mov    x0, #0
   ret
