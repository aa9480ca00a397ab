# asmgate golden, format 1
# function: loop_preadv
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
   push   rax
   test   rdi, rdi
   je     .L2
   mov    r14, r8
   mov    r15, rcx
   mov    r12, rdx
   mov    r13, rdi
   xor    ebx, ebx
   mov    qword ptr [rbp - 0x30], rsi
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 9 instructions
┌  mov    edi, esi
│  mov    rsi, r12
│  mov    edx, r15d
│  mov    rcx, r14
│  call   preadv                       <- every trip calls preadv
│  mov    rsi, qword ptr [rbp - 0x30]
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  dec    r13
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   add    rsp, 8
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
