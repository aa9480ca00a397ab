# asmgate golden, format 1
# function: loop_epoll
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   r14
   push   r13
   push   r12
   push   rbp
   push   rbx
   test   rdi, rdi
   je     .L2
   mov    rbx, rdi
   mov    r14, rdx
   mov    r13d, ecx
   mov    r12d, esi
   xor    ebp, ebp
   nop    dword ptr [rax + rax]
 .L1:                                  <- loop of 9 instructions
┌  xor    ecx, ecx
│  mov    edx, r13d
│  mov    rsi, r14
│  mov    edi, r12d
│  call   epoll_wait                   <- every trip calls epoll_wait
│  cdqe
│  add    rbp, rax                     <- folds the result into the accumulator (rbp)
│  sub    rbx, 1
└  jne    .L1
   pop    rbx
   mov    rax, rbp
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   ret                                 <- returns the accumulator
 .L2:
   xor    ebp, ebp
   pop    rbx
   mov    rax, rbp
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   ret
