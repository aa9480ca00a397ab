# asmgate golden, format 1
# function: loop_walk
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   cbz    x0, .L2
   mov    x9, #0
   mov    x8, #0
 .L1:                                  <- loop of 4 instructions
┌  ldr    x9, [x1, x9, lsl #3]         <- every trip loads through argument 2
│  add    x8, x9, x8                   <- folds the result into the accumulator (x8)
│  subs   x0, x0, #1
└  b.ne   .L1
   mov    x0, x8
   ret                                 <- returns the accumulator
 .L2:
   mov    x0, #0
   ret
