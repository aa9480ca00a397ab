# asmgate golden, format 1
# function: loop_getpid_raw
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   xor    esi, esi
   test   rdi, rdi
   je     .L2
   nop    word ptr [rax + rax]
 .L1:                                  <- loop of 5 instructions
┌  mov    eax, 0x2000014
│  syscall                             <- every trip makes the getpid system call
│  add    rsi, rax                     <- folds the result into the accumulator (rsi)
│  dec    rdi
└  jne    .L1
 .L2:
   mov    rax, rsi
   ret                                 <- returns the accumulator
