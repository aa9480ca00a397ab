# asmgate golden, format 1
# function: loop_clock_trap
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   test   rdi, rdi
   je     .L2
   mov    r8, rsi
   mov    r9, rdi
   xor    r10d, r10d
   nop
 .L1:                                  <- loop of 10 instructions
┌  mov    eax, 0x2000074
│  mov    rdi, r8
│  xor    esi, esi
│  xor    edx, edx
│  syscall                             <- every trip makes the gettimeofday system call
│  add    rax, r10                     <- folds the result into the accumulator (r10)
│  add    rax, qword ptr [r8]          <- folds the bytes into the accumulator (r10); loads the bytes that the gettimeofday system call wrote
│  mov    r10, rax
│  dec    r9
└  jne    .L1
   ret                                 <- returns the accumulator
 .L2:
   xor    eax, eax
   ret
