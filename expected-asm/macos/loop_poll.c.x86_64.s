# asmgate golden, format 1
# function: loop_poll
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   push   rbp
   mov    rbp, rsp
   push   r15
   push   r14
   push   r12
   push   rbx
   test   rdi, rdi
   je     .L2
   mov    rbx, rdx
   mov    r14, rsi
   mov    r12, rdi
   xor    r15d, r15d
   nop    dword ptr [rax]
 .L1:                                  <- loop of 8 instructions
┌  mov    rdi, r14
│  mov    esi, ebx
│  xor    edx, edx
│  call   poll                         <- every trip calls poll
│  cdqe
│  add    r15, rax                     <- folds the result into the accumulator (r15)
│  dec    r12
└  jne    .L1
   jmp    .L3
 .L2:
   xor    r15d, r15d
 .L3:
   mov    rax, r15
   pop    rbx
   pop    r12
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
