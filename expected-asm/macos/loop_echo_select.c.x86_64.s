# asmgate golden, format 1
# function: loop_echo_select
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
   mov    qword ptr [rbp - 0x40], r8
   mov    qword ptr [rbp - 0x38], rdx
   test   rdi, rdi
   je     .L2
   mov    r14, rcx
   mov    r13, rsi
   mov    r15, rdi
   lea    eax, [rsi + 1]
   mov    dword ptr [rbp - 0x2c], eax
   xor    r12d, r12d
 .L1:                                  <- loop of 23 instructions
┌  mov    edi, dword ptr [rbp - 0x2c]
│  mov    rsi, qword ptr [rbp - 0x40]
│  xor    edx, edx
│  xor    ecx, ecx
│  xor    r8d, r8d
│  call   select$1050                  <- every trip calls select
│  movsxd rbx, eax
│  mov    edx, 4
│  mov    edi, r13d
│  mov    rsi, r14
│  call   read                         <- every trip calls read
│  add    r12, rax                     <- folds the result into the accumulator (r12)
│  add    r12, rbx
│  test   rax, rax
│  jle    .L3                          <- excused: only a failed call takes one side
│  inc    dword ptr [r14]
│  mov    edx, 4
│  mov    rdi, qword ptr [rbp - 0x38]
│  mov    rsi, r14
│  call   write                        <- every trip calls write
│  add    r12, rax                     <- folds the result into the accumulator (r12)
│  dec    r15
└  jne    .L1
   jmp    .L3
 .L2:
   xor    r12d, r12d
 .L3:
   mov    rax, r12
   add    rsp, 0x18
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns it; returns the accumulator
