# asmgate golden, format 1
# function: loop_clock_trap
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   cbz    x0, .L2
   mov    x8, x1
   mov    x9, x0
   mov    x10, #0
   mov    x2, #0
 .L1:                                  <- loop of 9 instructions
┌  mov    w16, #0x74
│  mov    x0, x8
│  mov    x1, #0
│  svc    #0x80                        <- every trip makes the gettimeofday system call
│  ldr    x11, [x8]                    <- loads the bytes that the gettimeofday system call wrote
│  add    x10, x10, x11                <- folds the bytes into the accumulator (x10)
│  add    x10, x0, x10                 <- folds the result into the accumulator (x10)
│  subs   x9, x9, #1
└  b.ne   .L1
   mov    x0, x10
   ret                                 <- returns the accumulator
 .L2:
   mov    x10, #0
   mov    x0, x10
   ret
