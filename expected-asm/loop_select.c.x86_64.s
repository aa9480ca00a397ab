# asmgate golden, format 1
# function: loop_select
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   r15
   push   r14
   push   r13
   push   r12
   push   rbp
   push   rbx
   sub    rsp, 0x28
   test   rdi, rdi
   je     .L3
   lea    rax, [rsp + 0x10]
   mov    rbx, rdi
   mov    r14, rdx
   mov    rbp, rcx
   mov    qword ptr [rsp + 8], rax
   mov    r15, r8
   mov    r13d, esi
   xor    r12d, r12d
   nop
 .L1:                                  <- loop of 16 instructions
┌  pxor   xmm0, xmm0
│  mov    rdx, r15
│  mov    rsi, r14
│  mov    rdi, rbp
│  movaps xmmword ptr [rsp + 0x10], xmm0
│  call   memcpy
│  mov    r8, qword ptr [rsp + 8]
│  xor    ecx, ecx
│  xor    edx, edx
│  mov    rsi, rbp
│  mov    edi, r13d
│  call   select                       <- every trip calls select
│  cdqe
│  add    r12, rax                     <- folds the result into the accumulator (r12)
│  sub    rbx, 1
└  jne    .L1
 .L2:
   add    rsp, 0x28
   mov    rax, r12
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns the accumulator
 .L3:
   xor    r12d, r12d
   jmp    .L2
