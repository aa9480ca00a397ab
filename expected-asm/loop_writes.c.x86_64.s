# asmgate golden, format 1
# function: loop_writes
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
   mov    r12, rdi
   mov    r14, rcx
   mov    r15, r8
   mov    ebx, edx
   xor    r13d, r13d
   nop    dword ptr [rax]
 .L1:                                  <- loop of 29 instructions
┌  mov    rdx, qword ptr [r14 + 8]
│  mov    rsi, qword ptr [r14]
│  mov    edi, ebx
│  call   write                        <- every trip calls write
│  mov    rdx, qword ptr [r14 + 0x18]
│  mov    rsi, qword ptr [r14 + 0x10]
│  mov    edi, ebx
│  mov    rbp, rax
│  call   write                        <- every trip calls write
│  mov    rdx, qword ptr [r14 + 0x28]
│  mov    rsi, qword ptr [r14 + 0x20]
│  mov    edi, ebx
│  add    rbp, rax
│  call   write                        <- every trip calls write
│  mov    rdx, qword ptr [r14 + 0x38]
│  mov    rsi, qword ptr [r14 + 0x30]
│  mov    edi, ebx
│  add    rbp, rax
│  call   write                        <- every trip calls write
│  mov    edi, dword ptr [rsp + 0xc]
│  mov    rsi, r15
│  add    rbp, rax
│  mov    rax, qword ptr [r14 + 8]
│  lea    rdx, [rax*4]
│  call   read                         <- every trip calls read
│  add    rax, rbp
│  add    r13, rax                     <- folds the result into the accumulator (r13)
│  sub    r12, 1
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
