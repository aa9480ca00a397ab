# asmgate golden, format 1
# function: loop_getpid_raw
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   xor    edx, edx
   test   rdi, rdi
   je     .L2
   mov    esi, 0x27
   nop    dword ptr [rax]
 .L1:                                  <- loop of 5 instructions
┌  mov    rax, rsi
│  syscall                             <- every trip makes the getpid system call
│  add    rdx, rax                     <- folds the result into the accumulator (rdx)
│  sub    rdi, 1
└  jne    .L1
 .L2:
   mov    rax, rdx
   ret                                 <- returns the accumulator
