# asmgate golden, format 1
# function: loop_writev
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
   sub    rsp, 0x18
   test   rdi, rdi
   je     .L3
   mov    dword ptr [rsp + 0xc], esi
   mov    rbp, rdi
   mov    r12, rcx
   mov    r15, r8
   mov    r14d, edx
   xor    r13d, r13d
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 14 instructions
┌  mov    edx, 4
│  mov    rsi, r12
│  mov    edi, r14d
│  call   writev                       <- every trip calls writev
│  mov    edi, dword ptr [rsp + 0xc]
│  mov    rsi, r15
│  mov    rbx, rax
│  mov    rax, qword ptr [r12 + 8]
│  lea    rdx, [rax*4]
│  call   read                         <- every trip calls read
│  add    rbx, rax
│  add    r13, rbx                     <- folds the result into the accumulator (r13)
│  sub    rbp, 1
└  jne    .L1
 .L2:
   add    rsp, 0x18
   mov    rax, r13
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns it; returns the accumulator
 .L3:
   xor    r13d, r13d
   jmp    .L2
