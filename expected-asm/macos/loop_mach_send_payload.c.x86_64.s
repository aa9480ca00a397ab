# asmgate golden, format 1
# function: loop_mach_send_payload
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
   mov    qword ptr [rbp - 0x38], r9
   mov    qword ptr [rbp - 0x30], r8
   test   rdi, rdi
   je     .L2
   mov    r15, rcx
   mov    r12, rdx
   mov    r13, rsi
   mov    rbx, rdi
   dec    rbx
   xor    r14d, r14d
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 29 instructions
┌  mov    eax, 0x80001513
│  mov    qword ptr [r15], rax
│  mov    dword ptr [r15 + 8], r13d
│  mov    dword ptr [r15 + 0xc], r12d
│  mov    qword ptr [r15 + 0x10], 0
│  mov    dword ptr [r15 + 0x18], 1
│  mov    rax, qword ptr [rbp - 0x30]
│  mov    qword ptr [r15 + 0x1c], rax
│  mov    dword ptr [r15 + 0x24], 0x1000100
│  mov    rax, qword ptr [rbp - 0x38]
│  mov    dword ptr [r15 + 0x28], eax
│  mov    dword ptr [rsp], 0
│  mov    rdi, r15
│  mov    esi, 0x443
│  mov    edx, 0x2c
│  mov    ecx, 0x80
│  mov    r8d, r12d
│  xor    r9d, r9d
│  call   mach_msg                     <- every trip calls mach_msg
│  mov    ecx, eax
│  add    rcx, r14                     <- folds the result into the accumulator (r14)
│  mov    r14, rcx
│  add    r14, qword ptr [r15 + 0x18]
│  sub    rbx, 1
│  setb   cl
│  test   eax, eax
│  jne    .L3
│  test   cl, cl
└  je     .L1
   jmp    .L3
 .L2:
   xor    r14d, r14d
 .L3:
   mov    rax, r14
   add    rsp, 0x18
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
