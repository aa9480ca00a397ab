# asmgate golden, format 1
# function: loop_copy_write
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
   sub    rsp, 0x48
   mov    qword ptr [rbp - 0x38], r9
   mov    qword ptr [rbp - 0x30], rcx
   test   rdi, rdi
   je     .L2
   mov    r14, rdi
   mov    rax, qword ptr [rbp - 0x30]
   mov    r12, qword ptr [rax + 8]
   mov    rax, qword ptr [rbp - 0x38]
   lea    rcx, [rax + r12]
   mov    qword ptr [rbp - 0x70], rcx
   lea    rcx, [rax + r12*2]
   mov    qword ptr [rbp - 0x68], rcx
   lea    rcx, [r12 + r12*2]
   add    rcx, rax
   mov    qword ptr [rbp - 0x60], rcx
   lea    rax, [r12*4]
   mov    qword ptr [rbp - 0x58], rax
   xor    ebx, ebx
   mov    qword ptr [rbp - 0x50], r8
   mov    qword ptr [rbp - 0x48], rdx
   mov    qword ptr [rbp - 0x40], rsi
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 33 instructions
┌  mov    r15, qword ptr [rbp - 0x30]
│  mov    rsi, qword ptr [r15]
│  mov    r13, qword ptr [rbp - 0x38]
│  mov    rdi, r13
│  mov    rdx, r12
│  call   memcpy                       <- every trip calls memcpy
│  mov    rsi, qword ptr [r15 + 0x10]
│  mov    rdi, qword ptr [rbp - 0x70]
│  mov    rdx, r12
│  call   memcpy                       <- every trip calls memcpy
│  mov    rsi, qword ptr [r15 + 0x20]
│  mov    rdi, qword ptr [rbp - 0x68]
│  mov    rdx, r12
│  call   memcpy                       <- every trip calls memcpy
│  mov    rsi, qword ptr [r15 + 0x30]
│  mov    rdi, qword ptr [rbp - 0x60]
│  mov    rdx, r12
│  call   memcpy                       <- every trip calls memcpy
│  mov    rdi, qword ptr [rbp - 0x48]
│  mov    rsi, r13
│  mov    r15, qword ptr [rbp - 0x58]
│  mov    rdx, r15
│  call   write                        <- every trip calls write
│  mov    r13, rax
│  add    r13, rbx                     <- folds the result into the accumulator (rbx)
│  mov    rdi, qword ptr [rbp - 0x40]
│  mov    rsi, qword ptr [rbp - 0x50]
│  mov    rdx, r15
│  call   read                         <- every trip calls read
│  mov    rbx, rax
│  add    rbx, r13                     <- folds the result into the accumulator (rbx)
│  dec    r14
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   add    rsp, 0x48
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
