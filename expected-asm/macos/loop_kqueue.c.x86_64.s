# asmgate golden, format 1
# function: loop_kqueue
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
   xorps  xmm0, xmm0
   movaps xmmword ptr [rbp - 0x40], xmm0
   test   rdi, rdi
   je     .L2
   mov    rbx, rcx
   mov    r14, rdx
   mov    r15, rsi
   mov    r12, rdi
   xor    r13d, r13d
   nop    dword ptr [rax]
 .L1:                                  <- loop of 11 instructions
┌  mov    edi, r15d
│  xor    esi, esi
│  xor    edx, edx
│  mov    rcx, r14
│  mov    r8d, ebx
│  lea    r9, [rbp - 0x40]
│  call   kevent                       <- every trip calls kevent
│  cdqe
│  add    r13, rax                     <- folds the result into the accumulator (r13)
│  dec    r12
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
