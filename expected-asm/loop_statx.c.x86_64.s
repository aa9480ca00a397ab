# asmgate golden, format 1
# function: loop_statx
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   push   rbp
   mov    r9, rdi
   push   rbx
   test   rdi, rdi
   je     .L2
   mov    rdi, rsi
   mov    r8, rdx
   mov    rsi, rcx
   xor    ebx, ebx
   mov    edx, 0x1000
   mov    ebp, 0x14c
   nop
 .L1:                                  <- loop of 7 instructions
┌  mov    r10d, 0x7ff
│  mov    rax, rbp
│  syscall                             <- every trip makes the statx system call
│  add    rax, qword ptr [r8 + 0x28]   <- loads the bytes that the statx system call wrote
│  add    rbx, rax                     <- folds the result into the accumulator (rbx); folds the bytes into the accumulator (rbx)
│  sub    r9, 1
└  jne    .L1
   mov    rax, rbx
   pop    rbx
   pop    rbp
   ret                                 <- returns the accumulator
 .L2:
   xor    ebx, ebx
   mov    rax, rbx
   pop    rbx
   pop    rbp
   ret
