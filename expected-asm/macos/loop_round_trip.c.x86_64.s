# asmgate golden, format 1
# function: loop_round_trip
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
   mov    qword ptr [rbp - 0x38], rdx
   mov    qword ptr [rbp - 0x30], rsi
   test   rdi, rdi
   je     .L2
   mov    rbx, rcx
   mov    r12, rdi
   xor    r15d, r15d
   xor    r14d, r14d
   nop    word ptr [rax + rax]
 .L1:                                  <- loop of 20 instructions
┌  mov    dword ptr [rbx], r14d
│  mov    edx, 4
│  mov    rdi, qword ptr [rbp - 0x38]
│  mov    rsi, rbx
│  call   write                        <- every trip calls write
│  mov    r13, rax
│  add    r13, r15                     <- folds the result into the accumulator (r15)
│  mov    edx, 4
│  mov    rdi, qword ptr [rbp - 0x30]
│  mov    rsi, rbx
│  call   read                         <- every trip calls read
│  add    r13, rax                     <- folds the result into the accumulator (r15)
│  test   rax, rax
│  jle    .L3                          <- excused: only a failed call takes one side
│  mov    eax, dword ptr [rbx]
│  add    r13, rax
│  inc    r14
│  mov    r15, r13
│  cmp    r12, r14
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
