# asmgate golden, format 1
# function: loop_echo_select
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
   je     .L4
   mov    dword ptr [rsp + 8], esi
   mov    r13, rdi
   mov    rbp, rcx
   mov    r14, r8
   mov    dword ptr [rsp + 0xc], edx
   lea    r15d, [rsi + 1]
   xor    r12d, r12d
   jmp    .L2
 .L1:
┌  add    dword ptr [rbp], 1
│  mov    edi, dword ptr [rsp + 0xc]
│  mov    edx, 4
│  mov    rsi, rbp
│  call   write                        <- every trip calls write
│  add    r12, rax                     <- folds the result into the accumulator (r12)
│  sub    r13, 1
│  je     .L3
│.L2:                                  <- loop of 23 instructions
│  xor    r8d, r8d
│  xor    ecx, ecx
│  xor    edx, edx
│  mov    rsi, r14
│  mov    edi, r15d
│  call   select                       <- every trip calls select
│  mov    edi, dword ptr [rsp + 8]
│  mov    edx, 4
│  mov    rsi, rbp
│  movsxd rbx, eax
│  call   read                         <- every trip calls read
│  add    rbx, rax
│  add    r12, rbx                     <- folds the result into the accumulator (r12)
│  test   rax, rax
└  jg     .L1                          <- excused: only a failed call takes one side
 .L3:
   add    rsp, 0x18
   mov    rax, r12
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns it; returns the accumulator
 .L4:
   xor    r12d, r12d
   jmp    .L3
