# asmgate golden, format 1
# function: loop_walk
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x2, x0
   cbz    x0, .L2
   mov    x3, #0
   mov    x0, #0
 .L1:                                  <- loop of 4 instructions
┌  ldr    x3, [x1, x3, lsl #3]         <- every trip loads through argument 2
│  subs   x2, x2, #1
│  add    x0, x0, x3                   <- folds the result into the accumulator (x0)
└  b.ne   .L1
   ret                                 <- returns the accumulator
 .L2:
   mov    x0, #0
   ret
