# asmgate golden, format 1
# function: loop_mapped_read
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

   xor    eax, eax
   test   rdi, rdi
   je     .L2
   nop    word ptr [rax + rax]
 .L1:                                  <- loop of 10 instructions
┌  add    rax, qword ptr [rsi]         <- every trip loads through argument 2; folds the result into the accumulator (rax)
│  add    rax, qword ptr [rsi + 8]     <- every trip loads through argument 2; folds the result into the accumulator (rax)
│  add    rax, qword ptr [rsi + 0x10]  <- every trip loads through argument 2; folds the result into the accumulator (rax)
│  add    rax, qword ptr [rsi + 0x18]  <- every trip loads through argument 2; folds the result into the accumulator (rax)
│  add    rax, qword ptr [rsi + 0x20]  <- every trip loads through argument 2; folds the result into the accumulator (rax)
│  add    rax, qword ptr [rsi + 0x28]  <- every trip loads through argument 2; folds the result into the accumulator (rax)
│  add    rax, qword ptr [rsi + 0x30]  <- every trip loads through argument 2; folds the result into the accumulator (rax)
│  add    rax, qword ptr [rsi + 0x38]  <- every trip loads through argument 2; folds the result into the accumulator (rax)
│  dec    rdi
└  jne    .L1
 .L2:
   ret                                 <- returns the accumulator
