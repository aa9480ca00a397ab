# asmgate golden, format 1
# function: loop_call
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   push   rbp
   mov    rbp, rsp
   push   r15
   push   r14
   push   rbx
   push   rax
   test   rdi, rdi
   je     .L2
   mov    r14, rsi
   mov    r15, rdi
   xor    ebx, ebx
   nop    word ptr [rax + rax]
 .L1:                                  <- loop of 4 instructions
┌  call   r14                          <- every trip calls the function in argument 2
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  dec    r15
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   add    rsp, 8
   pop    rbx
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
