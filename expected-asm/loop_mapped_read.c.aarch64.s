# asmgate golden, format 1
# function: loop_mapped_read
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x5, x0
   mov    x0, #0
   cbz    x5, .L2
   nop
 .L1:                                  <- loop of 18 instructions
┌  ldr    x3, [x1]                     <- every trip loads through argument 2
│  subs   x5, x5, #1
│  ldr    x4, [x1, #8]                 <- every trip loads through argument 2
│  ldr    x2, [x1, #0x10]              <- every trip loads through argument 2
│  add    x3, x3, x4
│  ldr    x6, [x1, #0x18]              <- every trip loads through argument 2
│  ldr    x4, [x1, #0x20]              <- every trip loads through argument 2
│  add    x2, x2, x6
│  ldr    x6, [x1, #0x28]              <- every trip loads through argument 2
│  add    x2, x2, x3
│  ldr    x3, [x1, #0x30]              <- every trip loads through argument 2
│  add    x4, x4, x6
│  ldr    x6, [x1, #0x38]              <- every trip loads through argument 2
│  add    x2, x2, x4
│  add    x3, x3, x6
│  add    x2, x2, x3
│  add    x0, x0, x2                   <- folds the result into the accumulator (x0)
└  b.ne   .L1
 .L2:
   ret                                 <- returns the accumulator
