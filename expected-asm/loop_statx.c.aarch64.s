# asmgate golden, format 1
# function: loop_statx
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x7, x1
   mov    x5, x0
   mov    x4, x2
   mov    x1, x3
   mov    x6, #0
   cbz    x0, .L2
 .L1:                                  <- loop of 10 instructions
┌  mov    x0, x7
│  mov    x8, #0x123
│  mov    x2, #0x1000
│  mov    x3, #0x7ff
│  svc    #0                           <- every trip makes the statx system call
│  ldr    x2, [x4, #0x28]              <- loads the bytes that the statx system call wrote
│  subs   x5, x5, #1
│  add    x0, x0, x2
│  add    x6, x6, x0                   <- folds the result into the accumulator (x6); folds the bytes into the accumulator (x6)
└  b.ne   .L1
 .L2:
   mov    x0, x6
   ret                                 <- returns the accumulator
