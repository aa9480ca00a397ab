# asmgate golden, format 1
# function: loop_select
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   push   rbp
   mov    rbp, rsp
   push   r15
   push   r14
   push   r13
   push   r12
   push   rbx
   sub    rsp, 0x18
   test   rdi, rdi
   je     .L2
   mov    r15, r8
   mov    r14, rcx
   mov    r12, rdx
   mov    rbx, rdi
   xor    r13d, r13d
   mov    qword ptr [rbp - 0x30], rsi
   nop    dword ptr [rax]
 .L1:                                  <- loop of 16 instructions
┌  xorps  xmm0, xmm0
│  movaps xmmword ptr [rbp - 0x40], xmm0
│  mov    rdi, r14
│  mov    rsi, r12
│  mov    rdx, r15
│  call   memcpy
│  mov    rdi, qword ptr [rbp - 0x30]
│  mov    rsi, r14
│  xor    edx, edx
│  xor    ecx, ecx
│  lea    r8, [rbp - 0x40]
│  call   select$1050                  <- every trip calls select
│  cdqe
│  add    r13, rax                     <- folds the result into the accumulator (r13)
│  dec    rbx
└  jne    .L1
   jmp    .L3
 .L2:
   xor    r13d, r13d
 .L3:
   mov    rax, r13
   add    rsp, 0x18
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
