# asmgate golden, format 1
# function: loop_pread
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
   mov    rbx, rdi
   mov    rbp, rdx
   mov    r13, rcx
   mov    r14, r8
   lea    r15, [rdx + rcx - 1]
   xor    r12d, r12d
   nop    dword ptr [rax + rax]
 .L1:                                  <- loop of 13 instructions
┌  mov    edi, dword ptr [rsp + 0xc]
│  mov    rcx, r14
│  mov    rdx, r13
│  mov    rsi, rbp
│  call   pread                        <- every trip calls pread
│  movzx  ecx, byte ptr [r15]          <- loads the bytes that pread wrote
│  mov    rdx, rax
│  movzx  eax, byte ptr [rbp]          <- loads the bytes that pread wrote
│  add    rax, rcx
│  add    rax, rdx
│  add    r12, rax                     <- folds the result into the accumulator (r12); folds the bytes into the accumulator (r12)
│  sub    rbx, 1
└  jne    .L1
 .L2:
   add    rsp, 0x18
   mov    rax, r12
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns the accumulator
 .L3:
   xor    r12d, r12d
   jmp    .L2
