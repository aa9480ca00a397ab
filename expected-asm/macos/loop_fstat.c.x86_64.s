# asmgate golden, format 1
# function: loop_fstat
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   test   rdi, rdi
   je     .L2
   push   rbp
   mov    rbp, rsp
   push   r15
   push   r14
   push   r12
   push   rbx
   mov    rbx, rdx
   mov    r14, rsi
   mov    r15, rdi
   xor    r12d, r12d
   nop    dword ptr [rax]
 .L1:                                  <- loop of 9 instructions
┌  mov    edi, r14d
│  mov    rsi, rbx
│  call   fstat$INODE64                <- every trip calls fstat
│  cdqe
│  add    rax, r12                     <- folds the result into the accumulator (r12)
│  add    rax, qword ptr [rbx + 0x60]  <- folds the bytes into the accumulator (r12); loads the bytes that fstat wrote
│  mov    r12, rax
│  dec    r15
└  jne    .L1
   pop    rbx
   pop    r12
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
 .L2:
   xor    eax, eax
   ret
