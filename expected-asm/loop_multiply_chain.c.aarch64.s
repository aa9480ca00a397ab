# asmgate golden, format 1
# function: loop_multiply_chain
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x2, x0
   mov    x0, #1
   cbz    x2, .L2
   nop
 .L1:                                  <- loop of 18 instructions
┌  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  mul    x0, x0, x1                   <- every trip executes *mul
│  subs   x2, x2, #1
└  b.ne   .L1
 .L2:
   ret
