# asmgate golden, format 1
# function: loop_mach_rpc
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
   mov    qword ptr [rbp - 0x30], rsi
   test   rdi, rdi
   je     .L2
   mov    rbx, rcx
   mov    r14, rdx
   mov    r12, rdi
   dec    r12
   xor    r15d, r15d
   xor    r13d, r13d
   nop    dword ptr [rax]
 .L1:                                  <- loop of 24 instructions
┌  mov    qword ptr [rbx], 0x1513
│  mov    rax, qword ptr [rbp - 0x30]
│  mov    dword ptr [rbx + 8], eax
│  mov    dword ptr [rbx + 0xc], r14d
│  mov    qword ptr [rbx + 0x10], 0
│  mov    dword ptr [rbx + 0x18], r15d
│  mov    dword ptr [rsp], 0
│  mov    rdi, rbx
│  mov    esi, 0x443
│  mov    edx, 0x1c
│  mov    ecx, 0x80
│  mov    r8d, r14d
│  xor    r9d, r9d
│  call   mach_msg                     <- every trip calls mach_msg
│  mov    ecx, eax
│  add    rcx, r13                     <- folds the result into the accumulator (r13)
│  mov    r13d, dword ptr [rbx + 0x18]
│  add    r13, rcx
│  test   eax, eax
│  jne    .L3
│  lea    rax, [r15 + 1]
│  cmp    r12, r15
│  mov    r15, rax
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
