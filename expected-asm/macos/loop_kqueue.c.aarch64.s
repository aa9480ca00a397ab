# asmgate golden, format 1
# function: loop_kqueue
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   sub    sp, sp, #0x50
   stp    x24, x23, [sp, #0x10]
   stp    x22, x21, [sp, #0x20]
   stp    x20, x19, [sp, #0x30]
   stp    x29, x30, [sp, #0x40]
   add    x29, sp, #0x40
   stp    xzr, xzr, [sp]
   cbz    x0, .L2
   mov    x19, x3
   mov    x20, x2
   mov    x21, x1
   mov    x22, x0
   mov    x23, #0
 .L1:                                  <- loop of 10 instructions
┌  mov    x5, sp
│  mov    x0, x21
│  mov    x1, #0
│  mov    w2, #0
│  mov    x3, x20
│  mov    x4, x19
│  bl     kevent                       <- every trip calls kevent
│  add    x23, x23, w0, sxtw           <- folds the result into the accumulator (x23)
│  subs   x22, x22, #1
└  b.ne   .L1
   b      .L3
 .L2:
   mov    x23, #0
 .L3:
   mov    x0, x23
   ldp    x29, x30, [sp, #0x40]
   ldp    x20, x19, [sp, #0x30]
   ldp    x22, x21, [sp, #0x20]
   ldp    x24, x23, [sp, #0x10]
   add    sp, sp, #0x50
   ret                                 <- returns the accumulator
