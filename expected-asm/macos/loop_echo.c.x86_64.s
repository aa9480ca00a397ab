# asmgate golden, format 1
# function: loop_echo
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
   test   rdi, rdi
   je     .L2
   mov    r14, rcx
   mov    r15, rdx
   mov    r12, rsi
   mov    r13, rdi
   xor    ebx, ebx
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 15 instructions
┌  mov    edx, 4
│  mov    edi, r12d
│  mov    rsi, r14
│  call   read                         <- every trip calls read
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  test   rax, rax
│  jle    .L3                          <- excused: only a failed call takes one side
│  inc    dword ptr [r14]
│  mov    edx, 4
│  mov    edi, r15d
│  mov    rsi, r14
│  call   write                        <- every trip calls write
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  dec    r13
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
