# asmgate golden, format 1
# function: loop_store
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    r9, rdi
   test   rdi, rdi
   je     .L2
   xor    edi, edi
   xor    r8d, r8d
   nop    dword ptr [rax]
 .L1:                                  <- loop of 7 instructions
┌  mov    byte ptr [rsi], cl           <- every trip stores through argument 2
│  movzx  eax, byte ptr [rsi]          <- every trip loads through argument 2
│  add    rdi, 1
│  add    rsi, rdx
│  add    r8, rax                      <- folds the result into the accumulator (r8)
│  cmp    r9, rdi
└  jne    .L1
   mov    rax, r8
   ret                                 <- returns the accumulator
 .L2:
   xor    r8d, r8d
   mov    rax, r8
   ret
