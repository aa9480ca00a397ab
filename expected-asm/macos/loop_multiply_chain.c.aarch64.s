# asmgate golden, format 1
# function: loop_multiply_chain
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   cbz    x0, .L2
   mov    x8, x0
   mov    w0, #1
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
│  subs   x8, x8, #1
└  b.ne   .L1
   ret
 .L2:
   mov    w0, #1
   ret
