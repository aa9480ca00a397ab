# asmgate golden, format 1
# function: loop_copy_write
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
   sub    rsp, 0x38
   mov    r15, qword ptr [rcx + 8]
   test   rdi, rdi
   je     .L2
   lea    r10, [r9 + r15*2]
   mov    r14, rcx
   mov    dword ptr [rsp + 0x14], edx
   xor    eax, eax
   lea    rcx, [r10 + r15]
   mov    dword ptr [rsp + 0x10], esi
   mov    r13, rdi
   mov    r12, rax
   mov    qword ptr [rsp + 8], rcx
   lea    rcx, [r9 + r15]
   lea    rbp, [r15*4]
   mov    qword ptr [rsp + 0x18], rcx
   mov    qword ptr [rsp + 0x20], r10
   mov    qword ptr [rsp + 0x28], r8
   mov    qword ptr [rsp], rbp
   mov    rbp, r14
   mov    r14, r9
 .L1:                                  <- loop of 29 instructions
┌  mov    rsi, qword ptr [rbp]
│  mov    rdx, r15
│  mov    rdi, r14
│  call   memcpy                       <- every trip calls memcpy
│  mov    rsi, qword ptr [rbp + 0x10]
│  mov    rdi, qword ptr [rsp + 0x18]
│  mov    rdx, r15
│  call   memcpy                       <- every trip calls memcpy
│  mov    rsi, qword ptr [rbp + 0x20]
│  mov    rdi, qword ptr [rsp + 0x20]
│  mov    rdx, r15
│  call   memcpy                       <- every trip calls memcpy
│  mov    rsi, qword ptr [rbp + 0x30]
│  mov    rdi, qword ptr [rsp + 8]
│  mov    rdx, r15
│  call   memcpy                       <- every trip calls memcpy
│  mov    rdx, qword ptr [rsp]
│  mov    edi, dword ptr [rsp + 0x14]
│  mov    rsi, r14
│  call   write                        <- every trip calls write
│  mov    rdx, qword ptr [rsp]
│  mov    rsi, qword ptr [rsp + 0x28]
│  mov    edi, dword ptr [rsp + 0x10]
│  mov    rbx, rax
│  call   read                         <- every trip calls read
│  add    rbx, rax
│  add    r12, rbx                     <- folds the result into the accumulator (r12)
│  sub    r13, 1
└  jne    .L1
   add    rsp, 0x38
   mov    rax, r12
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns it; returns the accumulator
 .L2:
   add    rsp, 0x38
   xor    eax, eax
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret
