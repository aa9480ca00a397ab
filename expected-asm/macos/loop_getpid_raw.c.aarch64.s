# asmgate golden, format 1
# function: loop_getpid_raw
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   cbz    x0, .L2
   mov    x8, x0
   mov    x9, #0
 .L1:                                  <- loop of 5 instructions
┌  mov    w16, #0x14
│  svc    #0x80                        <- every trip makes the getpid system call
│  add    x9, x0, x9                   <- folds the result into the accumulator (x9)
│  subs   x8, x8, #1
└  b.ne   .L1
   mov    x0, x9
   ret                                 <- returns the accumulator
 .L2:
   mov    x9, #0
   mov    x0, x9
   ret
