# asmgate golden, format 1
# function: loop_send_memfd
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   stp    x29, x30, [sp, #-0x60]!
   mov    x29, sp
   stp    x27, x28, [sp, #0x50]
   cbz    x0, .L5
   mov    x28, x0
   mov    x27, #0
   stp    x19, x20, [sp, #0x10]
   mov    w20, w1
   stp    x21, x22, [sp, #0x20]
   mov    x22, x4
   mov    x21, x5
   stp    x23, x24, [sp, #0x30]
   mov    x23, x2
   mov    x24, x3
   stp    x25, x26, [sp, #0x40]
   adrp   x25, .rodata
   add    x25, x25, :lo12:.rodata  ; "payload"
   b      .L2
 .L1:
┌  ldr    x0, [x22]
│  subs   x28, x28, #1
│  add    x27, x27, x0
│  b.eq   .L3
│.L2:                                  <- loop of 32 instructions
│  mov    x0, x25
│  mov    x8, #0x117
│  mov    x1, #0
│  svc    #0                           <- every trip makes the memfd_create system call
│  mov    x19, x0
│  mov    x2, x24
│  mov    x1, x23
│  bl     write                        <- every trip calls write
│  ldr    x3, [x21, #0x20]
│  mov    x1, x21
│  mov    w2, #0
│  mov    x26, x0
│  mov    w0, w20
│  str    w19, [x3, #0x10]
│  bl     sendmsg                      <- every trip calls sendmsg
│  add    x26, x26, x0
│  mov    w0, w19
│  bl     close                        <- every trip calls close
│  mov    w19, w0
│  mov    x1, x22
│  mov    w0, w20
│  mov    x2, #8
│  bl     read                         <- every trip calls read
│  add    x19, x0, w19, sxtw
│  add    x19, x19, x26
│  add    x27, x27, x19                <- folds the result into the accumulator (x27)
│  cmp    x0, #0
└  b.gt   .L1                          <- excused: only a failed call takes one side
 .L3:
   ldp    x19, x20, [sp, #0x10]
   ldp    x21, x22, [sp, #0x20]
   ldp    x23, x24, [sp, #0x30]
   ldp    x25, x26, [sp, #0x40]
 .L4:
   mov    x0, x27
   ldp    x27, x28, [sp, #0x50]
   ldp    x29, x30, [sp], #0x60
   ret                                 <- returns it; returns the accumulator
 .L5:
   mov    x27, #0
   b      .L4
