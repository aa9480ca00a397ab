# asmgate golden, format 1
# function: loop_send_copy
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
   push   rax
   mov    qword ptr [rbp - 0x30], rdx
   test   rdi, rdi
   je     .L2
   mov    r14, r8
   mov    r15, rcx
   mov    r13, rsi
   mov    r12, rdi
   xor    ebx, ebx
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 17 instructions
┌  mov    edi, r13d
│  mov    rsi, qword ptr [rbp - 0x30]
│  mov    rdx, r15
│  call   write                        <- every trip calls write
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  cmp    rax, r15
│  jl     .L3                          <- excused: only a failed call takes one side
│  mov    edx, 8
│  mov    edi, r13d
│  mov    rsi, r14
│  call   read                         <- every trip calls read
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  test   rax, rax
│  jle    .L3                          <- excused: only a failed call takes one side
│  add    rbx, qword ptr [r14]
│  dec    r12
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   add    rsp, 8
   pop    rbx
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
