# asmgate golden, format 1
# function: loop_fstat
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x5, x1
   mov    x3, x0
   mov    x1, x2
   mov    x2, #0
   cbz    x0, .L2
   nop
 .L1:                                  <- loop of 8 instructions
┌  mov    x0, x5
│  mov    x8, #0x50
│  svc    #0                           <- every trip makes the fstat system call
│  ldr    x4, [x1, #0x30]              <- loads the bytes that the fstat system call wrote
│  subs   x3, x3, #1
│  add    x0, x0, x4
│  add    x2, x2, x0                   <- folds the result into the accumulator (x2); folds the bytes into the accumulator (x2)
└  b.ne   .L1
 .L2:
   mov    x0, x2
   ret                                 <- returns the accumulator
