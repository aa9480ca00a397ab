# asmgate golden, format 1
# function: loop_mapped_read
# arch: aarch64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   mov    x8, #0
   cbz    x0, .L2
 .L1:                                  <- loop of 18 instructions
┌  ldr    x9, [x1]                     <- every trip loads through argument 2
│  ldr    x10, [x1, #8]                <- every trip loads through argument 2
│  ldr    x11, [x1, #0x10]             <- every trip loads through argument 2
│  ldr    x12, [x1, #0x18]             <- every trip loads through argument 2
│  ldr    x13, [x1, #0x20]             <- every trip loads through argument 2
│  ldr    x14, [x1, #0x28]             <- every trip loads through argument 2
│  ldr    x15, [x1, #0x30]             <- every trip loads through argument 2
│  ldr    x16, [x1, #0x38]             <- every trip loads through argument 2
│  add    x8, x9, x8                   <- folds the result into the accumulator (x8)
│  add    x9, x10, x11
│  add    x8, x8, x9                   <- folds the result into the accumulator (x8)
│  add    x9, x12, x13
│  add    x9, x9, x14
│  add    x8, x8, x9                   <- folds the result into the accumulator (x8)
│  add    x9, x15, x16
│  add    x8, x8, x9                   <- folds the result into the accumulator (x8)
│  subs   x0, x0, #1
└  b.ne   .L1
 .L2:
   mov    x0, x8
   ret                                 <- returns the accumulator
