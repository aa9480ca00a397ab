# asmgate golden, format 1
# function: loop_pread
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
   mov    r12, r8
   mov    rax, rcx
   mov    r15, rdx
   mov    r14, rsi
   mov    r13, rdi
   xor    ebx, ebx
   mov    qword ptr [rbp - 0x30], rcx
   nop    dword ptr [rax + rax]
 .L1:                                  <- loop of 13 instructions
┌  mov    edi, r14d
│  mov    rsi, r15
│  mov    rdx, rax
│  mov    rcx, r12
│  call   pread                        <- every trip calls pread
│  add    rax, rbx                     <- folds the result into the accumulator (rbx)
│  movzx  ecx, byte ptr [r15]          <- loads the bytes that pread wrote
│  add    rcx, rax                     <- folds the bytes into the accumulator (rbx)
│  mov    rax, qword ptr [rbp - 0x30]
│  movzx  ebx, byte ptr [r15 + rax - 1]  <- loads the bytes that pread wrote
│  add    rbx, rcx                     <- folds the bytes into the accumulator (rbx)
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
