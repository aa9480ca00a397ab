# asmgate golden, format 1
# function: loop_getpid_raw
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x1, x0
   mov    x2, #0
   cbz    x0, .L2
   nop
 .L1:                                  <- loop of 5 instructions
┌  mov    x8, #0xac
│  svc    #0                           <- every trip makes the getpid system call
│  subs   x1, x1, #1
│  add    x2, x2, x0                   <- folds the result into the accumulator (x2)
└  b.ne   .L1
 .L2:
   mov    x0, x2
   ret                                 <- returns the accumulator
