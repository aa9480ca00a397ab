# asmgate golden, format 1
# function: loop_load
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   test   rdi, rdi
   je     .L2
   xor    ecx, ecx
   xor    r8d, r8d
   nop    word ptr [rax + rax]
 .L1:                                  <- loop of 6 instructions
┌  movzx  eax, byte ptr [rsi]          <- every trip loads through argument 2
│  add    rcx, 1
│  add    rsi, rdx
│  add    r8, rax                      <- folds the result into the accumulator (r8)
│  cmp    rdi, rcx
└  jne    .L1
   mov    rax, r8
   ret                                 <- returns the accumulator
 .L2:
   xor    r8d, r8d
   mov    rax, r8
   ret
