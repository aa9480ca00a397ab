# asmgate golden, format 1
# function: loop_call
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   r12
   push   rbp
   push   rbx
   test   rdi, rdi
   je     .L2
   mov    rbx, rdi
   mov    r12, rsi
   xor    ebp, ebp
   nop    dword ptr [rax]
 .L1:                                  <- loop of 4 instructions
┌  call   r12                          <- every trip calls the function in argument 2
│  add    rbp, rax                     <- folds the result into the accumulator (rbp)
│  sub    rbx, 1
└  jne    .L1
   mov    rax, rbp
   pop    rbx
   pop    rbp
   pop    r12
   ret                                 <- returns the accumulator
 .L2:
   xor    ebp, ebp
   pop    rbx
   mov    rax, rbp
   pop    rbp
   pop    r12
   ret
