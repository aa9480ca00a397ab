# asmgate golden, format 1
# function: loop_poll
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   r13
   push   r12
   push   rbp
   push   rbx
   sub    rsp, 8
   test   rdi, rdi
   je     .L2
   mov    rbx, rdi
   mov    r12, rsi
   mov    r13, rdx
   xor    ebp, ebp
   nop    word ptr [rax + rax]
 .L1:                                  <- loop of 8 instructions
┌  xor    edx, edx
│  mov    rsi, r13
│  mov    rdi, r12
│  call   poll                         <- every trip calls poll
│  cdqe
│  add    rbp, rax                     <- folds the result into the accumulator (rbp)
│  sub    rbx, 1
└  jne    .L1
   add    rsp, 8
   mov    rax, rbp
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   ret                                 <- returns the accumulator
 .L2:
   add    rsp, 8
   xor    ebp, ebp
   pop    rbx
   mov    rax, rbp
   pop    rbp
   pop    r12
   pop    r13
   ret
