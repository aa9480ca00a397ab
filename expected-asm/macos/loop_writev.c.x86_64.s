# asmgate golden, format 1
# function: loop_writev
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
   mov    r14, rcx
   mov    r12, rdx
   mov    r13, rdi
   xor    ebx, ebx
   mov    qword ptr [rbp - 0x38], r8
   mov    qword ptr [rbp - 0x30], rsi
   nop    dword ptr [rax]
 .L1:                                  <- loop of 15 instructions
┌  mov    edi, r12d
│  mov    rsi, r14
│  mov    edx, 4
│  call   writev                       <- every trip calls writev
│  mov    r15, rax
│  add    r15, rbx                     <- folds the result into the accumulator (rbx)
│  mov    rdx, qword ptr [r14 + 8]
│  shl    rdx, 2
│  mov    rdi, qword ptr [rbp - 0x30]
│  mov    rsi, qword ptr [rbp - 0x38]
│  call   read                         <- every trip calls read
│  mov    rbx, rax
│  add    rbx, r15                     <- folds the result into the accumulator (rbx)
│  dec    r13
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   add    rsp, 0x18
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
