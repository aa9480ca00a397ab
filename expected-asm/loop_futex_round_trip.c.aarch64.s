# asmgate golden, format 1
# function: loop_futex_round_trip
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    mov    x7, x0
    mov    x5, x1
    mov    x9, #0
    cbz    x0, .L4
  .L1:                                  <- loop of 30 instructions
┌   ldr    w6, [x5]
│   add    w6, w6, #1
│   stlr   w6, [x5]
│   mov    x0, x5
│   mov    x1, #1
│   mov    x8, #0x62
│   mov    x2, x1
│   mov    x3, #0
│   mov    x4, #0
│   svc    #0                           <- every trip makes the futex system call
│   tbnz   x0, #0x3f, .L4
│   mov    w2, w6
│   b      .L3
│ .L2:
│┌  ldar   w1, [x5]
││  cmp    w6, w1
││  b.ne   .L5
││.L3:                                  <- loop of 12 instructions
││  mov    x0, x5
││  mov    x8, #0x62
││  mov    x1, #0
││  mov    x3, #0
││  mov    x4, #0
││  svc    #0                           <- every trip makes the futex system call
││  cmp    x0, #0
││  ccmn   x0, #0xb, #4, ne
│└  b.eq   .L2
┊ .L4:
┊   mov    x0, x9
┊   ret
│ .L5:
│   ldr    w1, [x5]
│   sub    w1, w1, w6
│   add    x9, x9, x1
│   subs   x7, x7, #1
└   b.ne   .L1
    mov    x0, x9
    ret
