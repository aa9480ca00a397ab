# asmgate golden, format 1
# function: loop_clock_trap
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    rdx, rdi
   xor    r8d, r8d
   test   rdi, rdi
   je     .L2
   mov    edi, 1
   mov    r9d, 0xe4
   nop    word ptr cs:[rax + rax]
 .L1:                                  <- loop of 6 instructions
┌  mov    rax, r9
│  syscall                             <- every trip makes the clock_gettime system call
│  add    rax, qword ptr [rsi]         <- loads the bytes that the clock_gettime system call wrote
│  add    r8, rax                      <- folds the result into the accumulator (r8); folds the bytes into the accumulator (r8)
│  sub    rdx, 1
└  jne    .L1
 .L2:
   mov    rax, r8
   ret                                 <- returns the accumulator
