# asmgate golden, format 1
# function: loop_clock
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   r12
   push   rbp
   push   rbx
   sub    rsp, 0x10
   test   rdi, rdi
   je     .L2
   mov    rbx, rdi
   xor    ebp, ebp
   mov    r12, rsp
   nop    dword ptr [rax]
 .L1:                                  <- loop of 6 instructions
┌  mov    rsi, r12
│  mov    edi, 1
│  call   clock_gettime                <- every trip calls clock_gettime
│  add    rbp, qword ptr [rsp + 8]     <- folds the bytes into the accumulator (rbp); loads the bytes that clock_gettime wrote
│  sub    rbx, 1
└  jne    .L1
   add    rsp, 0x10
   mov    rax, rbp
   pop    rbx
   pop    rbp
   pop    r12
   ret                                 <- returns the accumulator
 .L2:
   add    rsp, 0x10
   xor    ebp, ebp
   mov    rax, rbp
   pop    rbx
   pop    rbp
   pop    r12
   ret
