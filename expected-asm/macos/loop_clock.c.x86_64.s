# asmgate golden, format 1
# function: loop_clock
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   push   rbp
   mov    rbp, rsp
   push   r15
   push   r14
   push   rbx
   sub    rsp, 0x18
   test   rdi, rdi
   je     .L2
   mov    r14, rdi
   xor    ebx, ebx
   lea    r15, [rbp - 0x28]
   nop    dword ptr [rax + rax]
 .L1:                                  <- loop of 6 instructions
┌  mov    edi, 4
│  mov    rsi, r15
│  call   clock_gettime                <- every trip calls clock_gettime
│  add    rbx, qword ptr [rbp - 0x20]  <- folds the bytes into the accumulator (rbx); loads the bytes that clock_gettime wrote
│  dec    r14
└  jne    .L1
   jmp    .L3
 .L2:
   xor    ebx, ebx
 .L3:
   mov    rax, rbx
   add    rsp, 0x18
   pop    rbx
   pop    r14
   pop    r15
   pop    rbp
   ret                                 <- returns the accumulator
