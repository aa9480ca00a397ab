# asmgate golden, format 1
# function: loop_writes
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
   sub    rsp, 0x28
   test   rdi, rdi
   je     .L2
   mov    r14, rcx
   xor    ebx, ebx
   mov    qword ptr [rbp - 0x40], r8
   mov    qword ptr [rbp - 0x38], rdx
   mov    qword ptr [rbp - 0x30], rsi
   mov    r13, qword ptr [rbp - 0x38]
   nop
 .L1:                                  <- loop of 35 instructions
┌  mov    qword ptr [rbp - 0x48], rdi
│  mov    rsi, qword ptr [r14]
│  mov    rdx, qword ptr [r14 + 8]
│  mov    edi, r13d
│  call   write                        <- every trip calls write
│  mov    r12, rax
│  add    r12, rbx                     <- folds the result into the accumulator (rbx)
│  mov    rsi, qword ptr [r14 + 0x10]
│  mov    rdx, qword ptr [r14 + 0x18]
│  mov    edi, r13d
│  call   write                        <- every trip calls write
│  mov    rbx, rax
│  mov    rsi, qword ptr [r14 + 0x20]
│  mov    rdx, qword ptr [r14 + 0x28]
│  mov    edi, r13d
│  call   write                        <- every trip calls write
│  mov    r15, rax
│  add    r15, rbx
│  add    r15, r12                     <- folds the result into the accumulator (rbx)
│  mov    rsi, qword ptr [r14 + 0x30]
│  mov    rdx, qword ptr [r14 + 0x38]
│  mov    edi, r13d
│  call   write                        <- every trip calls write
│  mov    r12, rax
│  mov    rdx, qword ptr [r14 + 8]
│  shl    rdx, 2
│  mov    rdi, qword ptr [rbp - 0x30]
│  mov    rsi, qword ptr [rbp - 0x40]
│  call   read                         <- every trip calls read
│  mov    rdi, qword ptr [rbp - 0x48]
│  mov    rbx, rax
│  add    rbx, r12
│  add    rbx, r15                     <- folds the result into the accumulator (rbx)
│  dec    rdi
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   add    rsp, 0x28
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
