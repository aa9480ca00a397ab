# asmgate golden, format 1
# function: loop_send_shared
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
   mov    qword ptr [rsp], rdx
   mov    qword ptr [rsp + 8], rcx
   test   rdi, rdi
   je     .L4
   mov    rbp, rdi
   mov    r12, r8
   mov    r15, r9
   mov    r13d, esi
   xor    r14d, r14d
   jmp    .L2
 .L1:
┌  add    r14, qword ptr [r12]
│  sub    rbp, 1
│  je     .L3
│.L2:                                  <- loop of 20 instructions
│  mov    rdx, qword ptr [rsp + 8]
│  mov    rsi, qword ptr [rsp]
│  mov    rdi, r15
│  call   memcpy                       <- every trip calls memcpy
│  mov    edx, 8
│  mov    rsi, r12
│  mov    edi, r13d
│  call   write                        <- every trip calls write
│  mov    edx, 8
│  mov    rsi, r12
│  mov    edi, r13d
│  mov    rbx, rax
│  call   read                         <- every trip calls read
│  add    rbx, rax
│  add    r14, rbx                     <- folds the result into the accumulator (r14)
│  test   rax, rax
└  jg     .L1                          <- excused: only a failed call takes one side
 .L3:
   add    rsp, 0x18
   mov    rax, r14
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns it; returns the accumulator
 .L4:
   xor    r14d, r14d
   jmp    .L3
