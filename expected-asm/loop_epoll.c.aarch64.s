# asmgate golden, format 1
# function: loop_epoll
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x40]!
   mov    x29, sp
   stp    x19, x20, [sp, #0x10]
   cbz    x0, .L2
   mov    x19, x0
   stp    x21, x22, [sp, #0x20]
   mov    x22, x1
   mov    w21, w3
   str    x23, [sp, #0x30]
   mov    x23, x2
   mov    x20, #0
   nop
 .L1:                                  <- loop of 8 instructions
┌  mov    w2, w21
│  mov    x1, x23
│  mov    w0, w22
│  mov    w3, #0
│  bl     epoll_wait                   <- every trip calls epoll_wait
│  add    x20, x20, w0, sxtw           <- folds the result into the accumulator (x20)
│  subs   x19, x19, #1
└  b.ne   .L1
   ldp    x21, x22, [sp, #0x20]
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldr    x23, [sp, #0x30]
   ldp    x29, x30, [sp], #0x40
   ret                                 <- returns the accumulator
 .L2:
   mov    x20, #0
   mov    x0, x20
   ldp    x19, x20, [sp, #0x10]
   ldp    x29, x30, [sp], #0x40
   ret
