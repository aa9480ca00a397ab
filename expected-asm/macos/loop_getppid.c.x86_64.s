# asmgate golden, format 1
# function: loop_getppid
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   push   rbp
   mov    rbp, rsp
   push   r14
   push   rbx
   test   rdi, rdi
   je     .L2
   mov    r14, rdi
   xor    ebx, ebx
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 5 instructions
┌  call   getppid                      <- every trip calls getppid
│  cdqe
│  add    rbx, rax                     <- folds the result into the accumulator (rbx)
│  dec    r14
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   pop    rbx
   pop    r14
   pop    rbp
   ret                                 <- returns the accumulator
