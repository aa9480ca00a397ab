# asmgate golden, format 1
# function: loop_walk
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   test   rdi, rdi
   je     .L1
   mov    ecx, edi
   and    ecx, 7
   cmp    rdi, 8
   jae    .L2
   xor    edx, edx
   xor    eax, eax
   jmp    .L4
 .L1:
   xor    eax, eax
   ret
 .L2:
   and    rdi, 0xfffffffffffffff8
   xor    edx, edx
   xor    eax, eax
   nop    word ptr cs:[rax + rax]
 .L3:                                  <- loop of 18 instructions
┌  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  add    rdi, -8
└  jne    .L3
 .L4:
   test   rcx, rcx
   je     .L6
   nop    word ptr cs:[rax + rax]
 .L5:                                  <- loop of 4 instructions
┌  mov    rdx, qword ptr [rsi + rdx*8]  <- every trip loads through argument 2
│  add    rax, rdx                     <- folds the result into the accumulator (rax)
│  dec    rcx
└  jne    .L5
 .L6:
   ret                                 <- returns the accumulator
