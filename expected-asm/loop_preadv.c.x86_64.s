# asmgate golden, format 1
# function: loop_preadv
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
   sub    rsp, 8
   test   rdi, rdi
   je     .L3
   mov    rbx, rdi
   mov    r14, rdx
   mov    r15, r8
   mov    r13d, ecx
   mov    r12d, esi
   xor    ebp, ebp
   nop    dword ptr [rax]
 .L1:                                  <- loop of 8 instructions
┌  mov    rcx, r15
│  mov    edx, r13d
│  mov    rsi, r14
│  mov    edi, r12d
│  call   preadv                       <- every trip calls preadv
│  add    rbp, rax                     <- folds the result into the accumulator (rbp)
│  sub    rbx, 1
└  jne    .L1
 .L2:
   add    rsp, 8
   mov    rax, rbp
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns the accumulator
 .L3:
   xor    ebp, ebp
   jmp    .L2
