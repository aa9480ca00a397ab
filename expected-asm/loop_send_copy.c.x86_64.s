# asmgate golden, format 1
# function: loop_send_copy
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
   sub    rsp, 8
   test   rdi, rdi
   je     .L4
   mov    rbp, rdi
   mov    r15, rdx
   mov    r13, rcx
   mov    r14, r8
   mov    r12d, esi
   xor    ebx, ebx
   jmp    .L2
 .L1:
┌  mov    edx, 8
│  mov    rsi, r14
│  mov    edi, r12d
│  call   read                         <- every trip calls read
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  test   rax, rax
│  jle    .L3                          <- excused: only a failed call takes one side
│  add    rbx, qword ptr [r14]
│  sub    rbp, 1
│  je     .L3
│.L2:                                  <- loop of 17 instructions
│  mov    rdx, r13
│  mov    rsi, r15
│  mov    edi, r12d
│  call   write                        <- every trip calls write
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  cmp    r13, rax
└  jle    .L1                          <- excused: only a failed call takes one side
 .L3:
   add    rsp, 8
   mov    rax, rbx
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns the accumulator
 .L4:
   xor    ebx, ebx
   jmp    .L3
