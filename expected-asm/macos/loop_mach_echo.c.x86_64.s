# asmgate golden, format 1
# function: loop_mach_echo
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   push   rbp
   mov    rbp, rsp
   push   r15
   push   r14
   push   r12
   push   rbx
   sub    rsp, 0x10
   test   rdi, rdi
   je     .L2
   mov    rbx, rdx
   mov    r14, rsi
   mov    r15, rdi
   mov    r8d, dword ptr [rsi]
   mov    dword ptr [rsp], 0
   mov    rdi, rdx
   mov    esi, 0x402
   xor    edx, edx
   mov    ecx, 0x80
   xor    r9d, r9d
   call   mach_msg
   mov    r12d, eax
   test   eax, eax
   jne    .L3
 .L1:                                  <- loop of 19 instructions
┌  mov    qword ptr [rbx], 0x12
│  mov    qword ptr [rbx + 0xc], 0
│  mov    dword ptr [rbx + 0x14], 0
│  inc    dword ptr [rbx + 0x18]
│  dec    r15
│  je     .L3
│  mov    r8d, dword ptr [r14]
│  mov    dword ptr [rsp], 0
│  mov    rdi, rbx
│  mov    esi, 0x443
│  mov    edx, 0x1c
│  mov    ecx, 0x80
│  xor    r9d, r9d
│  call   mach_msg                     <- every trip calls mach_msg
│  mov    ecx, eax
│  add    rcx, r12                     <- folds the result into the accumulator (r12)
│  mov    r12, rcx
│  test   eax, eax
└  je     .L1
   jmp    .L3
 .L2:
   xor    r12d, r12d
 .L3:
   mov    rax, r12
   add    rsp, 0x10
   pop    rbx
   pop    r12
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
