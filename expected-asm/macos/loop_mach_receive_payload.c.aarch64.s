# asmgate golden, format 1
# function: loop_mach_receive_payload
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

    stp    d9, d8, [sp, #-0x60]!
    stp    x26, x25, [sp, #0x10]
    stp    x24, x23, [sp, #0x20]
    stp    x22, x21, [sp, #0x30]
    stp    x20, x19, [sp, #0x40]
    stp    x29, x30, [sp, #0x50]
    add    x29, sp, #0x50
    cbz    x0, .L7
    mov    x20, x2
    mov    x21, x1
    mov    x22, x0
    mov    w2, #0
    mov    x19, #0
    mov    w1, #0x402
    adrp   x23, mach_task_self_@got
    ldr    x23, [x23, :lo12:mach_task_self_@got]
    adrp   x8, __literal8
    ldr    d8, [x8, :lo12:__literal8]  ; = 0x12
    mov    w24, #8
    b      .L3
  .L1:
┌   mov    x25, #0
│ .L2:
│   ldr    w0, [x23]
│   bl     vm_deallocate                <- every trip calls vm_deallocate
│   str    d8, [x20]
│   mov    w8, w0
│   add    x19, x19, x8                 <- folds the result into the accumulator (x19)
│   str    wzr, [x20, #0xc]
│   add    x8, x25, x8
│   stp    xzr, x8, [x20, #0x10]
│   mov    w2, #0x20
│   mov    w1, #0x443
│   subs   x22, x22, #1
│   b.eq   .L8
│ .L3:                                  <- loop of 59 instructions
│   ldr    w4, [x21]
│   mov    x0, x20
│   mov    w3, #0x80
│   mov    w5, #0
│   mov    w6, #0
│   bl     mach_msg                     <- every trip calls mach_msg
│   add    x19, x19, w0, uxtw           <- folds the result into the accumulator (x19)
│   cbnz   w0, .L8
│   ldr    w8, [x20]
│   tbz    w8, #0x1f, .L8
│   ldur   x1, [x20, #0x1c]
│   ldr    w2, [x20, #0x28]
│   cmp    w2, #8
│   b.lo   .L1
│   lsr    x8, x2, #3
│   cmp    x8, #8
│   csel   x9, x8, x24, hi
│   cmp    w2, #0x48
│   b.hs   .L4
│   mov    x9, #0
│   mov    x25, #0
│   b      .L6
│ .L4:
│   mov    x10, #0
│   mov    x11, #0
│   sub    x9, x9, #1
│   lsr    x9, x9, #3
│   add    x12, x9, #1
│   and    x13, x12, #0x3ffffffffffffffe
│   lsl    x9, x13, #3
│   add    x14, x1, #0x40
│   mov    x15, x13
│ .L5:                                  <- loop of 6 instructions
│┌  ldur   x16, [x14, #-0x40]
││  ldr    x17, [x14], #0x80
││  add    x10, x16, x10
││  add    x11, x17, x11
││  subs   x15, x15, #2
│└  b.ne   .L5
│   add    x25, x11, x10
│   cmp    x12, x13
│   b.eq   .L2
│ .L6:                                  <- loop of 5 instructions
│┌  ldr    x10, [x1, x9, lsl #3]
││  add    x25, x10, x25
││  add    x9, x9, #8
││  cmp    x9, x8
│└  b.lo   .L6
└   b      .L2
  .L7:
    mov    x19, #0
  .L8:
    mov    x0, x19
    ldp    x29, x30, [sp, #0x50]
    ldp    x20, x19, [sp, #0x40]
    ldp    x22, x21, [sp, #0x30]
    ldp    x24, x23, [sp, #0x20]
    ldp    x26, x25, [sp, #0x10]
    ldp    d9, d8, [sp], #0x60
    ret                                 <- returns the accumulator
