# asmgate golden, format 1
# function: loop_clock_trap
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x2, x0
   mov    x3, #0
   cbz    x0, .L2
   nop
 .L1:                                  <- loop of 8 instructions
┌  mov    x8, #0x71
│  mov    x0, #1
│  svc    #0                           <- every trip makes the clock_gettime system call
│  ldr    x4, [x1]                     <- loads the bytes that the clock_gettime system call wrote
│  subs   x2, x2, #1
│  add    x0, x0, x4
│  add    x3, x3, x0                   <- folds the result into the accumulator (x3); folds the bytes into the accumulator (x3)
└  b.ne   .L1
 .L2:
   mov    x0, x3
   ret                                 <- returns the accumulator
