# asmgate golden, format 1
# function: loop_getpid_libc
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   rbp
   push   rbx
   sub    rsp, 8
   test   rdi, rdi
   je     .L2
   mov    rbx, rdi
   xor    ebp, ebp
 .L1:                                  <- loop of 5 instructions
┌  call   getpid                       <- every trip calls getpid
│  cdqe
│  add    rbp, rax                     <- folds the result into the accumulator (rbp)
│  sub    rbx, 1
└  jne    .L1
   add    rsp, 8
   mov    rax, rbp
   pop    rbx
   pop    rbp
   ret                                 <- returns the accumulator
 .L2:
   xor    ebp, ebp
   add    rsp, 8
   mov    rax, rbp
   pop    rbx
   pop    rbp
   ret
