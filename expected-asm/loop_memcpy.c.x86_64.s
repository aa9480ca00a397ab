# asmgate golden, format 1
# function: loop_memcpy
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   r13
   push   r12
   push   rbp
   mov    rbp, rdi
   push   rbx
   sub    rsp, 8
   test   rdi, rdi
   je     .L2
   mov    r12, rsi
   mov    rdi, rdx
   mov    rbx, rcx
   xor    r13d, r13d
   nop
 .L1:                                  <- loop of 11 instructions
┌  mov    rdx, rbx
│  mov    rsi, r12
│  call   memcpy                       <- every trip calls memcpy
│  mov    rdi, rax
│  movzx  edx, byte ptr [rdi]          <- loads the bytes that memcpy wrote
│  movzx  eax, byte ptr [rax + rbx - 1]  <- loads the bytes that memcpy wrote
│  add    rdx, rbx
│  add    rax, rdx
│  add    r13, rax                     <- folds the bytes into the accumulator (r13)
│  sub    rbp, 1
└  jne    .L1
   add    rsp, 8
   mov    rax, r13
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   ret                                 <- returns the accumulator
 .L2:
   add    rsp, 8
   xor    r13d, r13d
   pop    rbx
   mov    rax, r13
   pop    rbp
   pop    r12
   pop    r13
   ret
