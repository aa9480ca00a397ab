# asmgate golden, format 1
# function: loop_fstat
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    r8, rdi
   mov    rdi, rsi
   mov    rsi, rdx
   xor    edx, edx
   test   r8, r8
   je     .L2
   mov    r9d, 5
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 6 instructions
┌  mov    rax, r9
│  syscall                             <- every trip makes the fstat system call
│  add    rax, qword ptr [rsi + 0x30]  <- loads the bytes that the fstat system call wrote
│  add    rdx, rax                     <- folds the result into the accumulator (rdx); folds the bytes into the accumulator (rdx)
│  sub    r8, 1
└  jne    .L1
 .L2:
   mov    rax, rdx
   ret                                 <- returns the accumulator
