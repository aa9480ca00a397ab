# asmgate golden, format 1
# function: loop_round_trip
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
   mov    dword ptr [rsp + 0xc], esi
   mov    r14, rdi
   mov    rbp, rcx
   mov    r13d, edx
   xor    r12d, r12d
   xor    r15d, r15d
   jmp    .L2
 .L1:
┌  mov    eax, dword ptr [rbp]
│  add    r12, 1
│  add    r15, rax
│  cmp    r14, r12
│  je     .L3
│.L2:                                  <- loop of 19 instructions
│  mov    dword ptr [rbp], r12d
│  mov    edx, 4
│  mov    rsi, rbp
│  mov    edi, r13d
│  call   write                        <- every trip calls write
│  mov    edi, dword ptr [rsp + 0xc]
│  mov    edx, 4
│  mov    rsi, rbp
│  mov    rbx, rax
│  call   read                         <- every trip calls read
│  add    rbx, rax
│  add    r15, rbx                     <- folds the result into the accumulator (r15)
│  test   rax, rax
└  jg     .L1                          <- excused: only a failed call takes one side
 .L3:
   add    rsp, 0x18
   mov    rax, r15
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns it; returns the accumulator
 .L4:
   xor    r15d, r15d
   jmp    .L3
